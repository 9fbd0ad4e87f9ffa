package engine

import (
	"context"
	"log/slog"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// makeRoom readies the memtable and the log for a commit of the given weight,
// under the writer lock.
func (e *Engine) makeRoom(weight int64) error {
	log := e.journal.log.Load()
	switch {
	case log == nil && e.settler.recovering.Load():
		// A new segment may not follow one that a crash has torn.
		if err := e.flushFrozen(); err != nil {
			return err
		}
	case log == nil:
	case log.Spoiled() || e.active.full(weight, log.End(), &e.config):
		if err := e.freeze(false); err != nil {
			return err
		}
		e.flushInBackground()
	default:
		return nil
	}
	return e.openLog()
}

func (g *generation) full(weight, logBytes int64, c *Config) bool {
	return g.table != nil && (max(g.table.Bytes(), logBytes)+weight > c.MemtableBytes || g.pointedBytes >= c.PointedBytes)
}

// freeze sets the active memtable aside to be flushed, under the writer lock.
// It first finishes the flush before, so there are never more than two.
func (e *Engine) freeze(last bool) error {
	e.flushing.Lock()
	defer e.flushing.Unlock()
	if err := e.flushLocked(); err != nil {
		return err
	}
	log := e.journal.log.Load()
	if log == nil {
		return nil
	}
	// Even with NoSync, a segment is durable before the next is written, or a
	// power cut could keep a later commit and lose an earlier one. This also
	// makes every commit in the memtable visible before it is flushed.
	if !e.shuttingDown {
		if err := e.makeDurable(e.views.latest.Load().seq); err != nil {
			return err
		}
	}
	frozen := e.active
	frozen.last = last
	e.frozen, e.active = &frozen, generation{}
	if !last && frozen.table != nil {
		e.active.expectedKeys = frozen.table.Keys()
	}
	e.journal.log.Store(nil)
	e.journal.previousEnd = log.End()
	e.views.rebase(func(v *view) { v.frozen, v.active = v.active, memtable.Snapshot{} })
	return nil
}

func (e *Engine) flushInBackground() {
	if e.config.Manual || e.admit() != nil {
		return // the next freeze, or Close, does it
	}
	go func() {
		defer e.work.Done()
		e.settler.note(e, "flush", e.flushFrozen())
	}()
}

// flushNow puts every commit so far in a table, under the writer lock.
func (e *Engine) flushNow(last bool) error {
	if err := e.freeze(last); err != nil {
		return err
	}
	return e.flushFrozen()
}

func (e *Engine) flushFrozen() error {
	e.flushing.Lock()
	defer e.flushing.Unlock()
	return e.flushLocked()
}

// flushLocked turns the frozen memtable, if there is one, into the newest run.
// After a failure it stays frozen, for whoever next needs room to try again.
func (e *Engine) flushLocked() error {
	if err := e.stopped(); err != nil || e.frozen == nil {
		return err
	}
	var out *tree.Output
	if err := guarded(func() (err error) {
		out, err = e.writeFrozen()
		return err
	}); err != nil {
		return e.check(err)
	}
	if err := e.applyOutput(out, edit{newRuns: []*tree.Run{&out.Run}, flushed: e.frozen}); err != nil {
		return err
	}
	e.log(slog.LevelDebug, "flushed", slog.Int("tables", len(out.Run.Slices)))
	if e.settler.recovering.Load() {
		// Nothing points past the durable part of a value file any more.
		for _, a := range e.frozen.holds {
			a.file.Finish()
		}
		e.settler.recovering.Store(false)
	}
	e.frozen = nil
	e.counters.flushes.Add(1)
	return nil
}

func (e *Engine) writeFrozen() (*tree.Output, error) {
	held := e.hold()
	defer held.release()
	v := held.view
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: v.tree().Runs}
	if v.frozen.Expiring {
		rewrite.Now = e.now()
	}
	if !v.frozen.Empty() {
		rewrite.CutAt = e.cutAt(e.frozen.table)
	}
	if e.settler.recovering.Load() {
		// The page cache may show bytes that a failed sync never wrote.
		rewrite.Moves = func(from *blob.File, p blob.Pointer) bool { return p.End() > from.Size() }
	}
	rewrite.Rows.Reset(row.All)
	rewrite.Rows.AddMemtable(v.frozen, table.Lazy)
	return e.trees().Write(context.Background(), rewrite)
}

// rest flushes all that is in memory and gives up the log and the open value
// file, leaving the store as Open would find it. It takes over the writer lock,
// and unlocks it before the long part.
func (e *Engine) rest() error {
	e.settler.unflushedSince.Store(0)
	err := e.freeze(true)
	e.writer.Unlock()
	if err == nil {
		err = e.finishStream()
	}
	if err == nil {
		err = e.flushFrozen()
	}
	if err == nil {
		err = e.dropUnused()
	}
	if err != nil {
		e.settler.noteUnflushed()
	}
	return err
}
