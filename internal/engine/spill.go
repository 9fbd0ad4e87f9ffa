package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// A large transaction keeps its writes in a tree of its own, which is merged
// as it grows like any other. The log never names those tables: the commit is
// the manifest edit that puts their runs on top of the store's.

// overflow empties the batch of a transaction that is too large for the log.
func (t *Txn) overflow() error {
	w := t.writes
	if err := t.startStreaming(); err != nil {
		return err
	}
	w.index()
	if !w.large {
		w.large, w.spilled, w.batch = true, tree.New(), nil
		if t.mode == Write {
			// The commit needs this anyway. Done now, it lets each spill see all
			// that it turns into garbage.
			if err := t.insist(t.flushStore); err != nil {
				return err
			}
		}
	}
	w.batch, w.weight, w.indexed, w.lastKey = w.batch[:0], 0, 0, nil
	t.heldBytes.Store(w.own.Bytes())
	if w.own.Bytes() < t.engine.config.SpillBytes {
		return nil
	}
	return t.insist(t.spill)
}

func (t *Txn) flushStore() error {
	if err := t.engine.admitWrites(t.writes, t.writes.own.Bytes()); err != nil {
		return err
	}
	return t.engine.flushNow(false)
}

// spill turns what is in memory into a run.
func (t *Txn) spill() error {
	e, w := t.engine, t.writes
	own := w.index()
	if own.Empty() {
		return nil
	}
	if err := e.admitWrites(w, w.own.Bytes()); err != nil {
		return err
	}
	e.spilling.Lock()
	defer e.spilling.Unlock()
	t.edits += 2
	store := e.hold()
	defer store.release()

	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: slices.Concat(w.spilled.Runs, store.view.tree().Runs), Private: true, Now: t.now}
	rewrite.Rows.Reset(row.All)
	rewrite.Rows.AddMemtable(own, table.Lazy)
	rewrite.CutAt = e.cutAt(w.own)
	out, err := e.trees().Write(context.Background(), rewrite)
	if err != nil {
		return e.check(err)
	}
	if out.Run.ID = 1; len(w.spilled.Runs) > 0 {
		out.Run.ID += w.spilled.Runs[0].ID
	}
	w.spilled = e.config.Sink(tree.New(slices.Concat([]*tree.Run{&out.Run}, w.spilled.Runs)...))
	w.own = memtable.New(w.seed, w.own.Keys())
	w.batch, w.weight, w.indexed, w.lastKey = w.batch[:0], 0, 0, nil
	return e.check(t.mergeSpilled(store.view.tree()))
}

// cutAt keeps the catalog out of a sizeable table. A sequence that changes
// with every commit would else make each table of a sorted load overlap the rest.
func (e *Engine) cutAt(rows *memtable.Table) []byte {
	if rows.Bytes() < e.config.MemtableBytes/4 {
		return nil
	}
	return catalog.Span.End
}

func (t *Txn) mergeSpilled(store *tree.Tree) error {
	e, w := t.engine, t.writes
	for job := e.config.PlanTier(w.spilled, 0); job != nil && !job.Done(); {
		out, err := e.trees().Step(context.Background(), w.spilled, job, t.now, store)
		if out == nil {
			return err
		}
		merged, err := w.spilled.Replace(job, out)
		if err != nil {
			out.Discard(e.dir)
			return err
		}
		e.discardTables(w.spilled, merged)
		w.spilled, job.Span.Start = merged, out.Span.End
	}
	return nil
}

// discardTables removes the private tables that are in from and not in kept.
func (e *Engine) discardTables(from, kept *tree.Tree) {
	keep := kept.Tables()
	for _, t := range slices.SortedFunc(maps.Keys(from.Tables()), table.ByNumber) {
		if !keep[t] {
			t.Close()
			_ = e.dir.Remove(t.Name()) // or else the next Open sweeps it
		}
	}
}

// commitSpilled commits a large transaction, under the writer lock.
func (t *Txn) commitSpilled() (seq uint64, err error) {
	e, w := t.engine, t.writes
	// The memtable is older than this commit, and would shadow it.
	if err := t.insist(t.flushStore); err != nil {
		return 0, err
	}
	if err := t.insist(t.spill); err != nil {
		return 0, err
	}
	for s := range w.spilled.Slices() {
		s.Table.Share()
	}
	spilled := w.spilled
	e.editing.Lock()
	err = e.applyLocked(edit{newRuns: spilled.Runs, commit: true})
	committed := e.hold() // before a merge can drop the tables, which watchers are yet to read
	e.editing.Unlock()
	defer committed.release()
	if err == nil || e.stopped() != nil {
		// The manifest on disk names the files, or may. They are no longer ours to remove.
		w.spilled = nil
	}
	if err != nil {
		if w.spilled == nil {
			for s := range spilled.Slices() {
				s.Table.Close()
			}
		}
		return 0, uncertain(err)
	}
	e.owe(w.putBytes + memtable.RowCostBytes*w.deletes)
	e.announce(t, committed.view.seq, spilled)
	return committed.view.seq, nil
}
