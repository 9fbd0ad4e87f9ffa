package engine

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/tree"
)

// Invariants of a commit:
//
//  1. Commits are put in order under the writer lock. Each enters the log, then
//     the memtable, then the latest view, and the lock is given up before the
//     sync, so the next writer runs while the disk works.
//  2. Nothing fails between the log and the latest view, and a commit that the
//     log refuses changes nothing.
//  3. A value file is in the manifest before the log points into it. Values are
//     synced together with their record, and before it counts as durable. A
//     crash may keep the record alone, so recovery verifies them.
//  4. Readers and watchers see a commit once it is durable. A writer sees it at
//     once, so however that writer ends, it waits until what it saw is durable.
//     An unsynced commit waits only for those before it that were to be synced.

var errManagedCommit = errors.New("drey: Commit was called inside a transaction's function; return nil from it instead")

func (e *Engine) beginWriting(mode Mode) (t *Txn, err error) {
	switch {
	case e.closing.Load():
		return nil, ErrClosed
	case e.config.ReadOnly:
		return nil, e.errReadOnly()
	case mode == Write:
		e.lockWriter()
		e.payDebt()
		t = e.pin(&e.views.latest)
	default:
		t = e.beginOptimistic()
	}
	t.mode, t.unsynced = mode, e.config.NoSync
	started := false
	defer func() { // also if the user's clock panics
		if !started {
			err = combine(err, t.Rollback())
			t = nil
		}
	}()
	if e.closing.Load() {
		return t, ErrClosed
	}
	if err := e.stopped(); err != nil {
		return t, err
	}
	if err := e.settler.takeFailure(); err != nil {
		return t, err
	}
	e.sweepOnce.Do(e.sweep)
	if e.reserve.reviewAt.Load() == 0 && !e.reserve.short.Load() {
		_ = e.reviewReserve(0, 0) // to size this transaction's files; a refusal is for its commit
	}
	t.started = e.clock()
	t.now, started = t.started.UnixMilli(), true
	return t, nil
}

func (e *Engine) errReadOnly() error {
	return fmt.Errorf("%w store: %s was opened with Options.ReadOnly", ErrReadOnly, e.dir.Path)
}

// Commit ends the transaction, and keeps its writes unless it returns an error.
func (t *Txn) Commit() error {
	if t.managed {
		return errManagedCommit
	}
	if err := t.err; err != nil || t.writes == nil || t.mode == Optimistic && t.writes.onlyPrunes() {
		return combine(err, t.Rollback())
	}
	locked := t.mode == Write
	seq, err := t.sequence(&locked)
	if err != nil {
		if t.writes.onlyPrunes() && t.engine.stopped() == nil {
			err = nil // its user wrote nothing, and so has lost nothing
		}
		return combine(err, t.end(t.view.seq, locked))
	}
	return uncertain(t.end(seq, locked))
}

// uncertain says of a commit's failed sync what that means for the commit.
func uncertain(err error) error {
	if errors.Is(err, files.ErrUnsynced) {
		return fmt.Errorf("%w; the commit may or may not be there after reopening", err)
	}
	return err
}

// Rollback ends the transaction and drops its writes. It fails only if the
// transaction saw commits that then could not be made durable.
func (t *Txn) Rollback() error {
	if t.mode == Read {
		t.release()
		return nil
	}
	return t.end(t.view.seq, t.mode == Write)
}

// end lets the next writer in, and waits until commit seq is durable.
func (t *Txn) end(seq uint64, locked bool) (err error) {
	e := t.engine
	if locked {
		e.writer.Unlock()
	}
	if t.reads != nil {
		e.history.leave(t)
	}
	if w := t.writes; w != nil {
		if w.spilled != nil {
			e.discardTables(w.spilled, tree.New())
		}
		e.releaseHolds(w.holds)
		w.recycle()
		t.heldBytes.Store(0)
	}
	err = e.await(seq, t.unsynced)
	t.release()
	return err
}

// sequence gives the transaction's writes their place among the commits.
func (t *Txn) sequence(locked *bool) (seq uint64, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	e, w := t.engine, t.writes
	if err := e.secureValues(w.holds, w.large); err != nil {
		return 0, err
	}
	if !*locked {
		e.lockWriter()
		*locked = true
		e.payDebt()
		if !e.history.validate(t) {
			e.counters.conflicts.Add(1)
			return 0, ErrConflict
		}
	}
	if err := e.stopped(); err != nil {
		return 0, err
	}
	if err := e.admitWrites(w, 0); err != nil {
		return 0, err
	}
	if w.firstBucket != 0 {
		// Written under the lock, so that the stored number never goes back.
		w.append(row.Inline, catalog.LastKey, catalog.Bucket(e.lastBucket.Load()).Append(nil), row.Never)
	}
	if w.large {
		return t.commitSpilled()
	}
	if t.mode == Write {
		t.followHint()
	}
	err = t.insist(func() (err error) {
		seq, err = t.commitLogged()
		return err
	})
	return seq, err
}

// commitLogged commits through the log, under the writer lock.
func (t *Txn) commitLogged() (seq uint64, err error) {
	e, w := t.engine, t.writes
	if err := e.makeRoom(w.weight); err != nil {
		return 0, e.check(err)
	}
	if t.unsynced {
		// It will be visible at once, and with it every commit before it.
		if err := e.makeDurable(e.journal.promised.Load()); err != nil {
			return 0, err
		}
	}
	log := e.journal.log.Load()
	if len(w.holds) > 0 {
		e.journal.pointing.Store(true)
	}
	if err := e.check(log.Append(w.batch, !t.unsynced)); err != nil {
		return 0, err
	}
	const manyRows = 128
	if !t.unsynced && !e.config.Manual && w.weight-int64(len(w.batch)) >= manyRows*memtable.RowCostBytes {
		e.syncEarly(log)
	}
	active := &e.active
	if active.table == nil {
		active.table = memtable.New(e.dir.Seed, active.expectedKeys)
	}
	active.table.Apply(w.batch)
	active.pointedBytes += w.pointedBytes
	w.holds = active.holds.take(w.holds)
	e.owe(w.weight + w.pointedBytes)

	if seq = e.views.latest.Load().seq + 1; !t.unsynced {
		e.journal.promised.Store(seq)
	}
	e.views.sequence(active.table.Snapshot(), t.unsynced)
	e.announce(t, seq, nil)
	return seq, nil
}

// SkipSync lets the commit return without waiting for the disk.
func (t *Txn) SkipSync() { t.unsynced = true }

// announce tells optimistic transactions and watchers of a commit that is in
// the latest view. Whoever arrives too late to be told has that view.
func (e *Engine) announce(t *Txn, seq uint64, spilled *tree.Tree) {
	if e.history.open.Load() > 0 {
		e.history.record(seq, t.writes, spilled, e.config.ConflictBytes)
	}
	if e.watchers.count.Load() > 0 {
		e.notifyWatchers(t.writes, spilled)
	}
}
