package engine

import (
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/tree"
)

// A writeSet is what a transaction has written: newest in batch, then own,
// then spilled.
//
// A write only appends to batch, which is the log record to be. It is indexed
// in own when the transaction next reads, so one that only writes pays for no
// index. One that outgrows the log becomes large: batch then only feeds own,
// which is spilled to tables when it fills (spill.go).
type writeSet struct {
	seed    uint64
	batch   []byte // is reused, so it is never lent
	weight  int64  // the memory that batch will take in a memtable
	indexed int    // how much of batch is in own
	own     *memtable.Table
	large   bool
	spilled *tree.Tree

	// lastKey is the key of the last write, or nil if that was of a range.
	lastKey           []byte
	putBytes, deletes int64
	prunes            int // since the last other write

	ridingBytes  int64 // of large values in batch
	streaming    bool  // large values go straight to a value file
	holds        holds
	pointedBytes int64

	firstBucket catalog.Bucket // that it has numbered, or 0
}

var writeSets = sync.Pool{New: func() any { return new(writeSet) }}

func (w *writeSet) recycle() {
	*w = writeSet{batch: w.batch[:0]}
	writeSets.Put(w)
}

func (w *writeSet) append(kind row.Kind, key, body []byte, expiry int64) {
	if len(key) == 0 {
		key = row.MinKey // where an open range starts: a row's key is never empty
	}
	start := len(w.batch)
	w.batch = row.Append(w.batch, kind, key, body, expiry)
	w.weight += int64(len(w.batch)-start) + memtable.RowCostBytes
	if w.lastKey = nil; kind.IsRange() {
		w.weight += memtable.DeleteCostBytes
		return
	}
	var added row.Row
	added.Decode(w.batch[start:])
	w.lastKey = added.Key
}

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
func (w *writeSet) rows(yield func(*row.Row) bool) { eachRow(w.batch, yield) }

// eachRow yields encoded rows, and reports false if they are malformed.
func eachRow(encoded []byte, yield func(*row.Row) bool) bool {
	var r row.Row
	for len(encoded) > 0 {
		size := r.Decode(encoded)
		if size == 0 {
			return false
		}
		if !yield(&r) {
			break
		}
		encoded = encoded[size:]
	}
	return true
}

// Writable returns why the transaction cannot write, or nil.
func (t *Txn) Writable() error {
	if t.mode == Read {
		return fmt.Errorf("%w transaction; write with Update", ErrReadOnly)
	}
	return t.err
}

// Put sets key's value until expiry, which is row.Never or in Unix
// milliseconds. Like every write it needs a Writable transaction.
func (t *Txn) Put(key, value []byte, expiry int64) error {
	if expiry <= t.now {
		return t.Delete(key)
	}
	return t.write(row.Inline, key, value, expiry)
}

// Delete removes key.
func (t *Txn) Delete(key []byte) error { return t.write(row.Tombstone, key, nil, row.Never) }

// DeleteRange removes every key in span.
func (t *Txn) DeleteRange(span row.Span) error {
	if span.Empty() {
		return nil
	}
	return t.write(row.RangeDelete, span.Start, span.End, row.Never)
}

func (t *Txn) writeSet() *writeSet {
	if t.writes == nil {
		t.writes = writeSets.Get().(*writeSet)
		t.writes.seed = t.engine.dir.Seed
	}
	return t.writes
}

func (t *Txn) write(kind row.Kind, key, body []byte, expiry int64) (err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err) // the bytes may be lent ones
	w, config := t.writeSet(), &t.engine.config
	t.edits++
	w.prunes = 0
	switch kind {
	case row.Inline:
		w.putBytes += int64(len(key) + len(body))
	case row.Pointer:
		w.putBytes += int64(config.LargeValueBytes) // at the least
	default:
		w.deletes++
	}
	if kind == row.Inline && len(body) >= config.LargeValueBytes {
		if kind, body, err = t.placeLarge(body); err != nil {
			return t.Fail(err)
		}
	}
	before := w.weight
	w.append(kind, key, body, expiry)
	const reportShift = 16 // Stats learns of each 64 KiB
	if !w.large && w.weight>>reportShift != before>>reportShift {
		t.heldBytes.Store(w.weight)
	}
	if w.weight > config.BatchBytes || w.large && w.weight > config.BatchBytes/16 {
		return t.Fail(t.overflow())
	}
	return nil
}

// placeLarge returns what to put in the batch for a large value: the value
// while few ride the log, and after that a pointer.
func (t *Txn) placeLarge(value []byte) (row.Kind, []byte, error) {
	w := t.writes
	if !w.streaming && w.ridingBytes+int64(len(value)) <= t.engine.config.RideBytes {
		w.ridingBytes += int64(len(value))
		return row.Inline, value, nil
	}
	if err := t.startStreaming(); err != nil {
		return 0, nil, err
	}
	pointer, err := t.stream(value)
	return row.Pointer, pointer, err
}

func (t *Txn) stream(value []byte) (pointer []byte, err error) {
	if err := t.engine.admitWrites(t.writes, int64(len(value))); err != nil {
		return nil, err
	}
	p, err := t.engine.streamValue(value, &t.writes.holds)
	t.writes.pointedBytes += p.Stored
	return p.Append(nil), err
}

// startStreaming moves the large values that were to ride the log to a value
// file, so that they too are written once.
func (t *Txn) startStreaming() (err error) {
	w := t.writes
	if w.streaming {
		return nil
	}
	if w.streaming = true; w.ridingBytes == 0 {
		return nil
	}
	old := w.batch
	w.batch, w.weight, w.indexed, w.own = nil, 0, 0, nil
	t.edits++
	eachRow(old, func(r *row.Row) bool {
		switch kind := r.Kind &^ row.Expiring; {
		case kind == row.Inline && len(r.Body()) >= t.engine.config.LargeValueBytes:
			var pointer []byte
			pointer, err = t.stream(r.Body())
			w.append(row.Pointer, r.Key, pointer, r.Expiry())
		default:
			w.append(r.Kind, r.Key, r.Payload, row.Never)
		}
		return err == nil
	})
	w.batch = append(old[:0], w.batch...) // keeps the larger buffer for reuse
	return err
}
