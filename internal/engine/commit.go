package engine

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/journal"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
	"github.com/dreydb/drey/internal/watch"
)

// A commit keeps these invariants:
//
//  1. Commits are put in order under the writer lock. Each enters the log, then
//     the memtable, then the latest view, and the lock is given up before the
//     sync, so the next writer runs while the disk works.
//  2. Nothing fails between the log and the latest view, and a commit that the
//     log refuses changes nothing.
//  3. A value file is in the manifest before the log points into it.
//  4. Readers and watchers see a commit once it is durable. A writer sees it at
//     once, so however that writer ends, it waits until what it saw is durable.
//     An unsynced commit waits only for those before it that were to be synced.
//
// The first commit after Open may enter the manifest in place of the log (carry.go).

var errManagedCommit = errors.New("drey: Commit was called inside a transaction's function; return nil from it instead")

// SkipSync lets the commit return without waiting for the disk.
func (t *Txn) SkipSync() { t.unsynced = true }

// Commit ends the transaction, and keeps its writes unless it returns an error.
func (t *Txn) Commit() error {
	if t.managed {
		return errManagedCommit
	}
	t.endReaders()
	if err := t.err; err != nil || t.writes == nil || t.mode == Optimistic && t.writes.onlyPrunes() {
		return fault.Combine(err, t.Rollback())
	}
	e, start := t.engine, vfs.Uptime()
	seq, err := t.putInOrder()
	if err != nil {
		if t.writes.onlyPrunes() && e.journal.Err() == nil {
			err = nil // its user wrote nothing, and so has lost nothing
		}
		return fault.Combine(err, t.Rollback())
	}
	staged := t.writes.staged
	if err := t.finish(seq); err != nil {
		return inDoubt(err)
	}
	for _, value := range staged {
		value.Committed()
	}
	e.commitTime.Since(start)
	return nil
}

// inDoubt says of a commit's failed sync what that means for the commit.
func inDoubt(err error) error {
	return fmt.Errorf("%w; the commit may or may not have taken effect", err)
}

// putInOrder gives the transaction's writes their place among the commits, and
// returns its number. It leaves the writer lock held.
func (t *Txn) putInOrder() (seq uint64, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	if err := t.recordValueFiles(); err != nil {
		return 0, err
	}
	if err := t.takeTurn(); err != nil {
		return 0, err
	}
	if err := t.prepareStore(); err != nil {
		return 0, err
	}
	if err := t.finishRecording(); err != nil {
		return 0, err
	}
	switch carried, err := t.carry(); {
	case err != nil:
		return 0, err
	case carried:
		return t.applyToMemtable(), nil
	}
	if err := t.admitCommit(); err != nil {
		return 0, err
	}
	if err := t.checkWrites(); err != nil {
		return 0, err
	}
	t.dropYieldedHistory()
	t.recordLastBucket()
	if t.writes.spilling {
		return t.commitSpilled()
	}
	if t.mode == Write {
		t.pruneHinted()
	}
	if err := t.retryIfFull(t.appendToLog); err != nil {
		return 0, err
	}
	return t.applyToMemtable(), nil
}

// recordValueFiles puts the value files that the transaction points into in the
// manifest. One that does not go through the log must sync them too.
func (t *Txn) recordValueFiles() error {
	e, w := t.engine, t.writes
	if len(w.holds) == 0 {
		return nil
	}
	if w.spilling {
		if err := e.journal.Values.Sync(); err != nil {
			return e.reserve.ReleaseIfFull(err)
		}
	}
	return e.reserve.ReleaseIfFull(e.files.Values.Record(w.holds))
}

// takeTurn makes an optimistic transaction the writer, unless it has a conflict.
func (t *Txn) takeTurn() error {
	if t.locked {
		return nil
	}
	e := t.engine
	t.unpinned(func() { // so that it keeps no space from a writer who is making room
		e.writer.lock()
		t.locked = true
		e.catchUp()
	})
	if !e.conflicts.validate(t) {
		return ErrConflict
	}
	return nil
}

// prepareStore mends what has gone wrong with the store since the transaction
// began, which may take a flush, and fails if it cannot.
func (t *Txn) prepareStore() error {
	if err := t.engine.flusher.resume(); err != nil {
		return err
	}
	return t.engine.files.Prepare()
}

// checkWrites fails if the write set is not fit to commit. A sync of its values may
// yet fail afterwards, and the journal then refuses the commit. So no later step may
// resume the journal, which would make it forget that failure.
func (t *Txn) checkWrites() error {
	if err := t.writes.holds.SyncErr(); err != nil {
		return err
	}
	return t.checkPrunes()
}

// recordLastBucket is done under the writer lock, so that the number never goes back.
func (t *Txn) recordLastBucket() {
	if w := t.writes; w.firstBucket != 0 {
		w.append(row.Inline, catalog.LastKey, catalog.Bucket(t.engine.lastBucket.Load()).Append(nil), row.Never)
	}
}

// appendToLog may leave a synced commit in the log's buffer, to be written together
// with the others that share its sync.
func (t *Txn) appendToLog() error {
	e, w := t.engine, t.writes
	if err := e.flusher.makeRoom(w.weight); err != nil {
		return e.reserve.ReleaseIfFull(err)
	}
	record := journal.Record{Seq: e.views.Last() + 1, Rows: w.batch, Sync: !t.unsynced, PointsAtValues: len(w.holds) > 0}
	if t.recorder != nil {
		record.Rows = wal.Fold(&w.folded, w.batch)
	}
	return e.reserve.ReleaseIfFull(e.journal.Append(record))
}

// applyToMemtable finishes a commit that is in the log or the manifest, and cannot fail.
func (t *Txn) applyToMemtable() (seq uint64) {
	const manyRows = 128
	e, w := t.engine, t.writes
	if !t.unsynced && w.rowsInBatch() >= manyRows && e.journal.IsOpen() {
		e.journal.StartSync() // so that the disk works while the rows are indexed
	}
	e.views.add(e.flusher.apply(w), w.batch, t.unsynced)
	if w.pruned {
		e.flusher.distrustPrunes()
	}
	seq = e.views.Last()
	e.merges.Throttle.Charge(w.weight + w.pointedBytes)
	e.conflicts.record(seq, w, nil)
	if e.watchers.Active() {
		t.tellWatchers(e.views.pinInternal(&e.views.latest), nil)
	}
	return seq
}

// tellWatchers hands the hub a commit. The slot named after pins the view that the
// commit made. The hub works on it in finish, outside the writer lock.
func (t *Txn) tellWatchers(after *Txn, spilled *tree.Tree) {
	after.now, t.watched = t.now, after
	t.engine.watchers.Enqueue(&watch.Commit{
		Seq: after.view.seq, Batch: t.writes.batch, Spilled: spilled, FirstBucket: t.writes.firstBucket,
		After: after.snapshot(), Version: after.view.version.Number,
	})
}

// Rollback ends the transaction and drops its writes. It fails only if the
// transaction saw commits that then could not be made durable.
func (t *Txn) Rollback() error {
	t.endReaders()
	if t.mode == Read {
		t.release()
		return nil
	}
	return t.finish(t.view.seq)
}

// finish lets the next writer in, and waits until commit seq is synced and visible.
func (t *Txn) finish(seq uint64) error {
	e := t.engine
	t.unlock()
	if t.reads != nil {
		e.conflicts.leave(t)
	}
	if t.watched != nil {
		e.watchers.Deliver()
		t.watched.release()
	}
	if t.writes != nil {
		t.dropWrites()
	}
	if t.recorder != nil {
		t.stopRecording()
	}
	err := e.syncAndShow(seq, t.unsynced)
	t.release()
	return err
}

func (t *Txn) unlock() {
	if t.locked {
		t.locked = false
		t.engine.writer.Unlock()
	}
}

// dropWrites gives up what is left of the write set.
func (t *Txn) dropWrites() {
	w := t.writes
	if w.spilled != nil {
		t.discardTables(w.spilled, tree.New())
	}
	if len(w.holds) > 0 {
		t.engine.files.Values.Release(w.holds)
	}
	w.recycle()
	t.heldBytes.Store(0)
}

// syncAndShow has the log written and synced up to commit seq, and returns once
// readers see it. The sync is skipped if both that commit and the caller are unsynced.
func (e *Engine) syncAndShow(seq uint64, unsynced bool) error {
	needed := seq
	if unsynced {
		needed = min(seq, e.journal.Promised())
	}
	if err := e.journal.WaitDurable(needed); err != nil {
		return err
	}
	for e.views.visible.Load().seq < seq {
		runtime.Gosched() // its committer has stored the latest view, and not yet the visible one
	}
	return nil
}
