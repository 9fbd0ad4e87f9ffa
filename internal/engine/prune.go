package engine

import "github.com/dreydb/drey/internal/row"

// Taking the first key of a queue would cost as much as all the keys taken
// before it, since a cursor must pass their tombstones. So a transaction whose
// cursor crosses many dead rows writes a range delete over them, which later
// cursors jump. The span holds no live key in that transaction, and like any
// write the range delete is seen only by later snapshots, so no reader can tell.

const (
	// pruneRows dead rows in a row are worth a range delete.
	pruneRows = 32
	// maxPrunes bounds what a transaction that only reads may add to its batch.
	maxPrunes = 64
)

// prune deletes a span in which a cursor has just found no live key. A read
// transaction cannot, and leaves a hint for the next writer.
func (t *Txn) prune(dead row.Span) {
	if t.mode == Read {
		hint := dead.Clone()
		t.engine.pruneHint.Store(&hint)
	} else if w := t.writeSet(); w.prunes < maxPrunes {
		w.append(row.Prune, dead.Start, dead.End, row.Never)
		w.prunes++
		t.edits.invalidate()
	}
}

func (w *writeSet) onlyPrunes() bool { return w.putBytes+w.deletes == 0 }

// pruneHinted looks where a reader found many dead rows, and so prunes those
// that are still dead.
func (t *Txn) pruneHinted() {
	if hint := &t.engine.pruneHint; hint.Load() != nil {
		c := t.borrowCursor(*hint.Swap(nil), 0)
		c.First()
		c.giveBack()
		t.err = nil // the hint was another's, and so is any damage that it leads to
	}
}
