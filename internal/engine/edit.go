package engine

import (
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/wal"
)

// recorded is what the manifest on disk says, besides the tree, which is in
// the latest view, and the value files, which are in the ledger.
type recorded struct {
	logs     []wal.Segment
	closed   bool
	backupOf seal.ID
	lastRun  uint64
	born     map[*table.Table]uint64 // the first base with each table made since Open
}

// An edit is one atomic change to the set of files. It is saved first, then
// shown to readers, and only then are the files that it drops thrown out.
type edit struct {
	newRuns   []*tree.Run // go on top, newest first
	change    func(*tree.Tree) (*tree.Tree, error)
	newValues []*blob.File
	newLog    *wal.Writer
	flushed   *generation // is now in newRuns
	dropSpare bool
	commit    bool // newRuns are a transaction
	closing   bool
}

func (e *Engine) apply(ed edit) error {
	e.editing.Lock()
	defer e.editing.Unlock()
	return e.applyLocked(ed)
}

// applyOutput applies an edit that adds out's files, or else removes them.
func (e *Engine) applyOutput(out *tree.Output, ed edit) error {
	ed.newValues = out.Values
	err := e.apply(ed)
	switch {
	case err == nil:
	case e.stopped() == nil:
		out.Discard(e.dir)
	default: // the manifest on disk may name them
		for _, s := range out.Run.Slices {
			s.Table.Close()
		}
	}
	return err
}

func (e *Engine) applyLocked(ed edit) error {
	if err := e.stopped(); err != nil {
		return err
	}
	var tables tableChange
	if err := guarded(func() error { return e.planTables(&tables, ed) }); err != nil {
		return err
	}
	var released holds
	if ed.flushed != nil {
		released = ed.flushed.holds
	}
	values := e.ledger.plan(tables.refs, ed.newValues, released)
	logs := e.planLogs(ed)
	backupOf := e.recorded.backupOf
	if ed.commit || ed.newLog != nil { // one of which comes before any commit
		backupOf = seal.ID{}
	}

	err := e.manifest.Save(&manifest.State{
		Store: e.id, BackupOf: backupOf, DataKey: e.dir.Key, Seed: e.dir.Seed, LastNumber: e.dir.LastNumber.Load(),
		Closed: ed.closing, Logs: logs.list, Values: values.listed, Tree: tables.tree.Encode(),
	})
	if err != nil {
		if logs.spare != nil {
			e.journal.spare.Store(logs.spare)
		}
		return e.check(err)
	}
	e.recorded.closed, e.recorded.logs, e.recorded.backupOf = ed.closing, logs.list, backupOf
	e.counters.manifestBytes.Store(e.manifest.Bytes)
	e.install(ed, &tables, &values)
	e.installLogs(&logs)
	e.settler.wake()
	return nil
}

// tableChange is what an edit does to the tree.
type tableChange struct {
	tree           *tree.Tree
	added, removed []*table.Table
	refs           table.ValueRefs // the change in each value file's live bytes
}

func (e *Engine) planTables(c *tableChange, ed edit) (err error) {
	old := e.views.latest.Load().tree()
	c.tree, c.refs = old, table.ValueRefs{}
	for _, run := range slices.Backward(ed.newRuns) {
		e.recorded.lastRun++
		run.ID = e.recorded.lastRun
	}
	if len(ed.newRuns) > 0 {
		c.tree = tree.New(slices.Concat(ed.newRuns, old.Runs)...)
	} else if ed.change != nil {
		c.tree, err = ed.change(old)
	}
	if err != nil || c.tree == old {
		return err
	}
	before, after := old.Tables(), c.tree.Tables()
	if c.added, err = c.count(after, before, 1); err == nil {
		c.removed, err = c.count(before, after, -1)
	}
	return err
}

// count returns the tables that are only in the first set, and adds their
// references, with a sign, to the change.
func (c *tableChange) count(in, notIn map[*table.Table]bool, sign int64) (only []*table.Table, err error) {
	for t := range in {
		if !notIn[t] {
			only = append(only, t)
		}
	}
	slices.SortFunc(only, table.ByNumber)
	for _, t := range only {
		refs, err := t.ValueRefs()
		if err != nil {
			return nil, err
		}
		for file, bytes := range refs {
			c.refs[file] += sign * bytes
		}
	}
	return only, nil
}

// install shows a saved edit to readers, and throws out what it dropped.
func (e *Engine) install(ed edit, tables *tableChange, values *ledgerChange) {
	dropped := e.ledger.install(values, e.views.latest.Load().number)
	listing := tree.Listed(tables.tree)
	number := e.views.rebase(func(v *view) {
		v.tables = listing
		if ed.flushed != nil {
			v.frozen = memtable.Snapshot{}
		}
		if ed.commit {
			v.seq++
			// Set first, so that nobody who sees the commit goes to sync the log for it.
			e.journal.durable.Store(v.seq)
		}
	})
	for _, t := range tables.added {
		e.recorded.born[t] = number
	}
	for _, t := range tables.removed {
		e.trash.add(discarded{name: t.Name(), bytes: t.FileBytes, born: e.recorded.born[t], died: number, close: t.Close})
		delete(e.recorded.born, t)
	}
	for _, a := range dropped {
		e.discardValues(a, number)
	}
	if len(ed.newRuns) > 0 {
		e.settler.noteNewRun()
	}
}

// logChange is what an edit does to the log segments.
type logChange struct {
	list    []wal.Segment
	dropped []logFile
	spare   *wal.Writer // taken from the journal, to be dropped
	reused  *wal.Writer // the next spare, last in the list
}

func (e *Engine) planLogs(ed edit) (c logChange) {
	if ed.flushed != nil {
		c.dropped = slices.Clone(ed.flushed.logs)
	}
	if ed.dropSpare || ed.flushed != nil && ed.flushed.last {
		if c.spare = e.journal.spare.Swap(nil); c.spare != nil {
			c.dropped = append(c.dropped, logFile{c.spare.Segment, c.spare})
		}
	} else if len(c.dropped) == 1 && e.journal.spare.Load() == nil {
		c.reused = c.dropped[0].writer
	}
	c.list = slices.DeleteFunc(slices.Clone(e.recorded.logs), func(s wal.Segment) bool {
		return slices.ContainsFunc(c.dropped, func(d logFile) bool { return d.Segment == s })
	})
	if c.reused != nil {
		c.list, c.dropped = append(c.list, wal.Segment{File: c.reused.Segment.File, Use: seal.NewID()}), nil
	}
	if ed.newLog != nil {
		c.list = append(c.list, ed.newLog.Segment)
	}
	return c
}

func (e *Engine) installLogs(c *logChange) {
	if c.reused != nil {
		c.reused.Reuse(c.list[len(c.list)-1].Use)
		e.journal.spare.Store(c.reused)
	}
	for _, log := range c.dropped {
		if log.writer != nil {
			log.writer.Close()
			e.journal.open.remove(log.writer)
		}
		e.trash.add(discarded{name: log.Name()})
	}
}

// dropUnused drops the spare segment and the value files that nothing needs.
func (e *Engine) dropUnused() error {
	if e.journal.spare.Load() == nil && !e.ledger.hasUnused() {
		return nil
	}
	return e.apply(edit{dropSpare: true})
}
