package engine

import (
	"sync"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/stage"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// A writeSet is what a transaction has written: newest in batch, then own,
// then spilled.
//
// A write only appends to batch, which is the log record to be. It is indexed
// in own when the transaction next reads, so one that only writes pays for no
// index. Once it outgrows the log, batch only feeds own, which is spilled to
// tables when it fills (spill.go).
type writeSet struct {
	seed uint64
	// batch is reused by later transactions, so it is never lent.
	batch []byte
	// folded is memory for the form in which the log has batch.
	folded []byte
	// weight is the memory that batch will take in a memtable.
	weight int64
	// indexed is how much of batch is in own.
	indexed int
	own     *memtable.Table
	// spilling is set once it has outgrown the log.
	spilling bool
	spilled  *tree.Tree

	// putBytes is the size of all its puts, and deletes counts its deletes, of
	// which rangeDeletes are of ranges.
	putBytes, deletes, rangeDeletes int64
	// freedBytes is the least that its deletes are known to free.
	freedBytes int64
	// prunes counts the prunes since its last other write, and pruned is set by any.
	prunes int
	pruned bool

	// inlineBytes is the size of the large values that are in batch, and
	// waitingBytes the part of that which a full disk has kept there.
	inlineBytes, waitingBytes int64
	// copiesLarge is set if batch has a large row of history, which those leave out.
	copiesLarge bool
	// separating is set once large values go straight to the value log.
	separating bool
	// holds is the value files that it points into, and pointedBytes how much.
	holds        version.Holds
	pointedBytes int64
	// staged is the values that its commit takes over.
	staged []*stage.Value

	// firstBucket is the first bucket that it has created, or 0.
	firstBucket catalog.Bucket
}

var writeSets = sync.Pool{New: func() any { return new(writeSet) }}

func (w *writeSet) recycle() {
	*w = writeSet{batch: w.batch[:0], folded: w.folded}
	writeSets.Put(w)
}

// count notes a user's write, before it is appended.
func (w *writeSet) count(kind row.Kind, key, body []byte) {
	w.prunes = 0
	switch kind {
	case row.Tombstone:
		w.deletes++
	case row.RangeDelete:
		w.deletes++
		w.rangeDeletes++
	default:
		w.putBytes += int64(len(key) + len(body))
	}
}

// append adds a row, and returns the batch's copy of its key, or nil for a range.
func (w *writeSet) append(kind row.Kind, key, body []byte, expiry int64) []byte {
	if len(key) == 0 {
		key = row.MinKey // an open range starts here, since a row's key is never empty
	}
	start := len(w.batch)
	// Left to append, a large batch would grow by a quarter, and be copied five times over.
	const headerBytes = 32
	if need := len(key) + len(body) + headerBytes; need > cap(w.batch)-start {
		w.batch = append(make([]byte, 0, 2*start+need), w.batch...)
	}
	w.batch = row.Append(w.batch, kind, key, body, expiry)
	w.weight += int64(len(w.batch)-start) + memtable.RowCostBytes
	if kind.IsRange() {
		w.weight += memtable.DeleteCostBytes
		return nil
	}
	var added row.Row
	added.Decode(w.batch[start:])
	return added.Key
}

// rowsInBatch is exact unless there are range deletes, which count as several.
func (w *writeSet) rowsInBatch() int64 {
	return (w.weight - int64(len(w.batch))) / memtable.RowCostBytes
}

// mustOverflow reports whether the batch is as large as it may be. That of a
// spilling transaction is only a buffer for own, and is kept small.
func (w *writeSet) mustOverflow(batchBytes int64) bool {
	return w.weight-w.waitingBytes > batchBytes || w.spilling && w.weight > batchBytes/16
}

// emptyBatch forgets a batch whose rows are all in own, or spilled.
func (w *writeSet) emptyBatch() { w.batch, w.weight, w.indexed = w.batch[:0], 0, 0 }

// index brings own up to date.
func (w *writeSet) index() memtable.Snapshot {
	if w.indexed < len(w.batch) {
		if w.own == nil {
			w.own = memtable.New(w.seed, 0)
		}
		w.own.Apply(w.batch[w.indexed:])
		w.indexed = len(w.batch)
	}
	if w.own == nil {
		return memtable.Snapshot{}
	}
	return w.own.Snapshot()
}

func (w *writeSet) get(key []byte, hash uint64, found *row.Row) (bool, error) {
	if own := w.index(); own.Get(key, hash, found) {
		return true, nil
	}
	if w.spilled == nil {
		return false, nil
	}
	ok, _, err := w.spilled.Get(key, hash, found)
	return ok, err
}

// rows yields the batch's rows in the order they were written.
func (w *writeSet) rows(yield func(*row.Row) bool) { row.Each(w.batch, yield) }
