package engine

import (
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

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
	// maxHintedRows bounds what one commit reads for the sake of other transactions.
	maxHintedRows = 1024
)

// prune deletes a span in which a cursor has just found no live key. A read
// transaction cannot, and leaves a hint for the next writer.
func (t *Txn) prune(dead row.Span) {
	if t.mode == Read {
		hint := dead.Clone()
		t.engine.pruneHint.Store(&hint)
	} else if w := t.writeSet(); w.prunes < maxPrunes && t.isDead(dead) {
		w.pruned = true
		w.append(row.Prune, dead.Start, dead.End, row.Never)
		w.prunes++
		t.edits.invalidate()
	}
}

// isDead verifies afresh that a span has no live key. The cursor went by bytes that
// the user may have altered, or that a bad sector may have spoiled since.
//
// This misses only a row that an altered key made a memtable's index misplace. The
// flush of that memtable finds it, and the prunes are then left out: see
// flusher.altered.
func (t *Txn) isDead(span row.Span) bool {
	if t.engine.flusher.altered.Load() {
		return false
	}
	rows, live := t.snapshot(), false
	if t.historyLevel() == history.Kept {
		rows.Now = 0 // a lapsed key stays until the keeper deletes it, so that feeds hear of that
	}
	err := rows.Each(span, table.Strict, func(*row.Row) bool {
		live = true
		return false
	})
	return err == nil && !live
}

// checkPrunes fails if the transaction's prunes may hide a live key, in a way that
// no later flush would mend.
func (t *Txn) checkPrunes() error {
	w := t.writes
	switch {
	case !w.pruned:
		return nil
	case w.spilling && t.engine.flusher.altered.Load():
		return memtable.ErrAltered
	case w.own == nil:
		return nil
	}
	own := snapshot.Snapshot{Uncommitted: w.own.Snapshot()}
	return own.VerifyMemory()
}

func (w *writeSet) onlyPrunes() bool { return w.putBytes+w.deletes == 0 }

// pruneHinted looks where a reader found many dead rows, and so prunes those
// that are still dead. It takes so many at most, and leaves the rest to later commits.
func (t *Txn) pruneHinted() {
	hint := &t.engine.pruneHint
	if hint.Load() == nil {
		return
	}
	span := *hint.Swap(nil)
	_ = t.withRows(span, func(rows *tree.Merged) error {
		r := rows.SeekGE(nil)
		for passed := 0; r != nil && passed+rows.Passed < maxHintedRows; passed++ {
			r = rows.Next()
		}
		if r != nil {
			rest := row.Span{Start: r.Key, End: span.End}.Clone()
			hint.CompareAndSwap(nil, &rest)
			span.End = rest.Start
		}
		return rows.Err()
	})
	c := t.borrowCursor()
	c.Reset(t, span, 0)
	c.First()
	c.giveBack()
	t.err = nil // the hint was another's, and so is any damage that it leads to
}
