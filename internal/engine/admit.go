package engine

import (
	"errors"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// A transaction asks the reserve for room before it writes to any file. On a full
// disk only one that deletes gets any. When its deletes and those before it would
// leave no room to merge them, it waits while the earlier ones are merged.

// admit asks for room for the write set, and for bytes that are about to go
// straight to a file.
func (t *Txn) admit(directBytes int64) error {
	err := t.engine.reserve.Admit(t.writes.weight, directBytes)
	if err == nil || !errors.Is(err, vfs.ErrNoSpace) {
		return err
	}
	claim, deletes := t.claim()
	if !deletes {
		// A flush under way counts twice: by its file, and by the room that is kept for it.
		t.engine.flusher.awaitFlush()
		return t.engine.reserve.Admit(t.writes.weight, directBytes)
	}
	t.yieldHistory()
	return t.admitDeletes(directBytes, claim)
}

// admitDeletes counts everything twice: a batch is logged and then flushed, and a
// table that is spilled is then merged.
func (t *Txn) admitDeletes(directBytes int64, claim space.Claim) error {
	return t.engine.reserve.AdmitDeletes(2*t.writes.weight+directBytes, claim)
}

// admitCommit is admit for the commit, which may make room first.
func (t *Txn) admitCommit() error {
	e, w := t.engine, t.writes
	t.yieldHistoryIfCramped()
	var unspilled int64
	if w.spilling {
		unspilled = w.own.Bytes()
	}
	err := t.admit(unspilled)
	if err == nil || !errors.Is(err, vfs.ErrNoSpace) {
		return err
	}
	claim, deletes := t.claim()
	if !deletes {
		return err
	}
	if err := t.checkPrunes(); err != nil { // while the rows that they were made from are there
		return err
	}
	t.shedYieldedHistory()
	t.unpinned(func() { err = e.mergeDeletes() })
	if stopped := e.journal.Err(); stopped != nil {
		return fault.Combine(stopped, err)
	}
	if (w.rangeDeletes > 0 || t.recorder != nil) && claim == space.Frees {
		claim = space.FreesUnmerged // as is the drop of history
	}
	return t.admitDeletes(unspilled, claim)
}

// mergeDeletes flushes and merges everything. It needs the writer lock.
func (e *Engine) mergeDeletes() error {
	err := fault.Guard(func() error {
		flushErr := e.flusher.drain(func() {})
		// If there was no room to flush, merging the earlier deletes may make it.
		if err := e.merges.Compact(e.life.ctx); err != nil || flushErr == nil {
			return err
		}
		if err := e.flusher.drain(func() {}); err != nil {
			return err
		}
		return e.merges.Compact(e.life.ctx)
	})
	e.reserve.Merged(err == nil)
	return err
}

// claim reports whether the transaction deletes, and adds little besides or no more
// than it frees. If so it says how sure that is.
func (t *Txn) claim() (claim space.Claim, deletes bool) {
	const bookkeepingBytes, bytesPerDelete = 4 << 10, 64
	w := t.writes
	if w.deletes == 0 {
		return 0, false
	}
	if w.freedBytes < w.putBytes {
		w.freedBytes = t.measureFreed(2 * w.putBytes) // with some to spare for later puts
	}
	if w.freedBytes >= w.putBytes {
		return space.Frees, true
	}
	return space.MayFree, w.putBytes <= bookkeepingBytes+bytesPerDelete*w.deletes
}

// measureFreed adds up the committed rows that the transaction deletes, until it
// has enough. It passes over what it cannot read.
func (t *Txn) measureFreed(enough int64) (freed int64) {
	all := t.snapshot()
	own := snapshot.Snapshot{Uncommitted: all.Uncommitted, Spilled: all.Spilled}
	committed := t.view.snapshot(all.Values, t.now)
	add := func(span row.Span) {
		_ = fault.Guard(func() error {
			return committed.Each(span, table.Lazy, func(r *row.Row) bool {
				freed += int64(r.Size()) + tree.ValueBytes(r)
				return freed < enough
			})
		})
	}
	var rows tree.Merged
	own.Rows(&rows, row.All, table.Lazy)
	ranges := rows.DeletedIn(row.All)
	for i := 0; i < len(ranges) && freed < enough; i++ {
		add(ranges[i])
	}
	for r := rows.SeekGE(nil); r != nil && freed < enough; r = rows.Next() {
		if key := r.Span(); r.Kind == row.Tombstone && !ranges.Overlaps(key) {
			add(key)
		}
	}
	return freed
}

// retryIfFull runs a step of the transaction. If that deletes and meets a full disk,
// which releases the reserve, it runs again before a merge can take the space.
func (t *Txn) retryIfFull(step func() error) error {
	e, err := t.engine, step()
	if err == nil || !errors.Is(err, vfs.ErrNoSpace) || e.journal.Err() != nil {
		return err
	}
	if _, deletes := t.claim(); !deletes {
		return err
	}
	return e.merges.Exclude(func() error {
		_ = e.reserve.ReleaseIfFull(err) // since the reserve may just have been made anew
		return step()
	})
}
