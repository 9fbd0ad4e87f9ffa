package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// A large transaction keeps its writes in a tree of its own, which is merged
// as it grows like any other. The log never names those tables: the commit is
// the manifest edit that puts their runs on top of the store's.

// overflow empties the batch of a transaction that is too large for the log.
func (t *Txn) overflow() error {
	w := t.writes
	if err := t.separateValues(); err != nil {
		return err
	}
	w.index()
	t.edits.invalidate()
	w.emptyBatch()
	if !w.spilling {
		w.spilling, w.spilled, w.batch = true, tree.New(), nil
		if err := t.flushBeforeSpills(); err != nil {
			return err
		}
	}
	t.heldBytes.Store(w.own.Bytes())
	if w.own.Bytes() < t.engine.config.SpillBytes {
		return nil
	}
	if err := t.admit(w.own.Bytes()); err != nil {
		return err
	}
	return t.retryIfFull(t.spill)
}

// flushBeforeSpills does now what the commit would have to. That lets each spill
// see all that it turns into garbage.
func (t *Txn) flushBeforeSpills() error {
	if t.mode != Write {
		return nil
	}
	// The flush may need the reserve, which is not for a transaction that only adds.
	if err := t.engine.reserve.Admit(0, t.writes.own.Bytes()); err != nil {
		if _, deletes := t.claim(); !deletes {
			return err
		}
	}
	return t.retryIfFull(t.engine.flusher.flushAll)
}

// spill turns what is in memory into a run.
func (t *Txn) spill() error {
	e, w := t.engine, t.writes
	own := w.index()
	if own.Empty() {
		return nil
	}
	e.spilling.Lock()
	defer e.spilling.Unlock()
	t.edits.invalidate()
	held := e.views.pinInternal(&e.views.latest)
	defer held.release()
	store := held.view.tables.Tree()

	rewrite := tree.Rewrite{
		Rows: new(tree.Merged), Older: slices.Concat(w.spilled.Runs, store.Runs), Private: true, Now: t.now,
		CutAt: e.config.cutAt(w.own), Helpers: e.config.Cores - 1,
	}
	rewrite.Rows.Reset(row.All)
	rewrite.Rows.AddMemtable(own, table.Strict)
	out, err := e.reserve.TreeConfig().Write(context.Background(), rewrite)
	if err != nil {
		return e.reserve.ReleaseIfFull(err)
	}
	out.Run.ID = 1
	if len(w.spilled.Runs) > 0 {
		out.Run.ID += w.spilled.Runs[0].ID
	}
	w.spilled = e.config.MoveDown(tree.New(slices.Concat([]*tree.Run{&out.Run}, w.spilled.Runs)...))
	w.own = memtable.New(w.seed, w.own.Keys())
	w.emptyBatch()
	return e.reserve.ReleaseIfFull(t.mergeSpilled(store))
}

func (t *Txn) mergeSpilled(store *tree.Tree) error {
	e, w := t.engine, t.writes
	for job := e.config.PlanTier(w.spilled, 0); job != nil && !job.Done(); {
		step, err := e.reserve.TreeConfig().Step(context.Background(), w.spilled, job, t.now, store)
		if step == nil {
			return err
		}
		merged, err := w.spilled.Replace(step)
		if err != nil {
			step.Discard(e.files.Dir)
			return err
		}
		t.discardTables(w.spilled, merged)
		w.spilled, job.Span.Start = merged, step.Span.End
	}
	return nil
}

// discardTables removes the private tables that are in from and not in kept.
func (t *Txn) discardTables(from, kept *tree.Tree) {
	for _, private := range from.TablesNotIn(kept) {
		private.Close()
		t.engine.files.Discard(private.Name())
	}
}

// commitSpilled commits a large transaction, under the writer lock.
func (t *Txn) commitSpilled() (seq uint64, err error) {
	e, w := t.engine, t.writes
	// The memtable is older than this commit, and would shadow it.
	if err := t.retryIfFull(e.flusher.flushAll); err != nil {
		return 0, err
	}
	if err := cmp.Or(t.checkPrunes(), t.retryIfFull(t.spill)); err != nil {
		return 0, err
	}
	spilled := w.spilled
	w.spilled = nil // the set takes over the tables
	for s := range spilled.Slices() {
		s.Table.Publish()
	}
	err = e.reserve.ReleaseIfFull(e.files.Apply(version.Edit{Cause: version.Commit, NewRuns: spilled.Runs}))
	if errors.Is(err, manifest.ErrInDoubt) {
		return 0, inDoubt(err)
	}
	if err != nil {
		return 0, err
	}

	after := e.views.spilledCommit
	e.views.spilledCommit, seq = nil, after.view.seq
	e.merges.Throttle.Charge(w.putBytes + memtable.RowCostBytes*w.deletes)
	e.conflicts.record(seq, w, spilled)
	if e.watchers.Active() {
		t.tellWatchers(after, spilled)
	} else {
		after.release()
	}
	return seq, nil
}
