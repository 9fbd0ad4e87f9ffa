package engine

import (
	"fmt"
	"runtime/debug"

	"github.com/dreydb/drey/internal/row"
)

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
		t.writes.seed = t.engine.seed
	}
	return t.writes
}

func (t *Txn) write(kind row.Kind, key, body []byte, expiry int64) (err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err) // the bytes may be lent ones
	w, config := t.writeSet(), &t.engine.config
	w.count(kind, key, body)
	if kind == row.Inline && len(body) >= config.LargeValueBytes {
		kind, body, err = t.placeLarge(body)
		if err != nil {
			return t.Fail(err)
		}
	}
	before := w.weight
	t.edits.wrote(w.append(kind, key, body, expiry))
	if t.recorder != nil && !t.erasing {
		if err := t.recorder.Wrote(kind, key, body, expiry); err != nil {
			return t.Fail(err)
		}
	}
	t.reportGrowth(before)
	if w.mustOverflow(config.BatchBytes) {
		return t.Fail(t.overflowUnlessShed())
	}
	return nil
}

// reportGrowth tells Stats of each 64 KiB that the write set gains.
func (t *Txn) reportGrowth(before int64) {
	const shift = 16
	if w := t.writes; !w.spilling && w.weight>>shift != before>>shift {
		t.heldBytes.Store(w.weight)
	}
}

// placeLarge returns what to put in the batch for a large value: the value itself
// while the transaction has few, and after that a pointer into the value log.
func (t *Txn) placeLarge(value []byte) (row.Kind, []byte, error) {
	w, config, size := t.writes, &t.engine.config, int64(len(value))
	if !w.separating && w.inlineBytes+size <= config.InlineBytes {
		w.inlineBytes += size
		return row.Inline, value, nil
	}
	// On a full disk the value waits in memory for the commit, when it is known
	// whether the transaction deletes enough to make up for it.
	if !w.spilling && w.inlineBytes+size <= config.SpillBytes && t.engine.reserve.Admit(w.weight, size) != nil {
		w.inlineBytes += size
		w.waitingBytes += size
		return row.Inline, value, nil
	}
	if err := t.separateValues(); err != nil {
		return 0, nil, err
	}
	pointer, err := t.appendValue(value)
	return row.Pointer, pointer, err
}

// appendValue writes a value to the value log, and returns its pointer.
func (t *Txn) appendValue(value []byte) ([]byte, error) {
	e, w := t.engine, t.writes
	if err := t.admit(int64(len(value))); err != nil {
		return nil, err
	}
	pointer, err := e.journal.Values.Append(value, e.reserve.TreeConfig().ValueFileBytes, &w.holds)
	e.flusher.noteUnflushed()
	w.pointedBytes += pointer.Stored
	return pointer.Append(nil), e.reserve.ReleaseIfFull(err)
}

// separateValues moves the large values in the batch to the value log, so that
// they too are written once.
func (t *Txn) separateValues() (err error) {
	w := t.writes
	w.separating = true
	if w.inlineBytes == 0 && !w.copiesLarge {
		return nil
	}
	old := w.batch
	w.batch, w.weight, w.indexed, w.own = nil, 0, 0, nil
	w.inlineBytes, w.waitingBytes, w.copiesLarge = 0, 0, false
	t.edits.invalidate()
	row.Each(old, func(r *row.Row) bool {
		if r.Kind&^row.Expiring == row.Inline && len(r.Body()) >= t.engine.config.LargeValueBytes {
			var pointer []byte
			pointer, err = t.appendValue(r.Body())
			w.append(row.Pointer, r.Key, pointer, r.Expiry())
		} else {
			w.append(r.Kind, r.Key, r.Payload, row.Never)
		}
		return err == nil
	})
	w.batch = append(old[:0], w.batch...) // keeps the larger buffer for reuse
	return err
}
