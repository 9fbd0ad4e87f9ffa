package version

import (
	"errors"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/wal"
)

// Cause says why an edit is made.
type Cause uint8

// The causes of an edit.
const (
	// Upkeep changes nothing that a reader can tell.
	Upkeep Cause = iota
	// Flush puts the rows of the frozen memtable in NewRuns. That is the oldest
	// memtable, and so has any carried rows, which the manifest then drops.
	Flush
	// Commit adds NewRuns as one transaction.
	Commit
	// Carry adds Rows to the carried rows as one transaction. A closed store stays so.
	Carry
	// NewLog readies the log for commits.
	NewLog
	// Close leaves the store with nothing to recover.
	Close
)

// An Edit is one atomic change to the set of files. The zero value saves the
// manifest anew, without the value files that nothing needs.
//
// At most one of NewRuns, Merged and Moved is set. The last two are only for
// the holder of the merge scheduler's lock, so the runs that it saw are still there.
type Edit struct {
	Cause Cause
	// NewRuns go on top, newest first.
	NewRuns []*tree.Run
	// Merged is a step of a merge, which takes the place of its input.
	Merged *tree.Step
	// Moved replaces runs with others that need no new table.
	Moved *Move

	NewValues []*blob.File
	// Released is the holds that end with the edit.
	Released Holds
	// Logs, if not nil, replaces the list of log segments.
	Logs *[]wal.Segment
	// Rows is the batch of a Carry, which the set copies.
	Rows []byte
	// LastCommit is the version of the newest commit that a Flush has.
	LastCommit uint64
	// History, if not nil, replaces the setting for history.
	History *manifest.History
}

// Move replaces the runs of From with those of To. Newer runs stay on top.
type Move struct{ From, To *tree.Tree }

// Apply saves an edit, shows it to readers, and retires the files that it drops.
//
// It takes over the edit's new tables and value files, and removes them if it
// fails. After manifest.ErrInDoubt a crash may yet bring the edit about, until
// another has succeeded. After any other error nothing has changed.
func (s *Set) Apply(edit Edit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applyLocked(edit)
}

func (s *Set) applyLocked(edit Edit) error {
	var c change
	err := fault.Guard(func() error { return s.plan(&c, edit) })
	switch {
	case err != nil:
	case edit.Cause == Carry && c.state.Closed:
		defer s.discardLocked(unsyncedName) // once it is known whether the manifest is in doubt
		err = s.saveForFollowers(&c.state, s.saveMarked)
	default:
		err = s.saveForFollowers(&c.state, s.folder.Manifest.Save)
	}
	if err != nil {
		if errors.Is(err, manifest.ErrInDoubt) {
			s.inDoubt.Store(true)
		}
		s.discardNewFiles(edit)
		return err
	}
	s.install(&c, edit.Cause)
	return nil
}

// A change is all that follows from an edit.
type change struct {
	state          manifest.State
	tree           *tree.Tree
	added, removed []*table.Table
	values         valuesChange
}

// plan works out a change, and alters nothing that outlasts a failure.
func (s *Set) plan(c *change, edit Edit) (err error) {
	if err := s.Dir.Stopped(); err != nil {
		return err
	}
	old, backupOf := s.Current(), s.backupOf
	if edit.Cause == Commit || edit.Cause == Carry || edit.Cause == NewLog { // one of which comes before any commit
		backupOf = seal.ID{}
		if err := s.checkNames(); err != nil {
			return err
		}
	}
	c.tree, err = s.editTree(old.Tree(), edit)
	if err != nil {
		return err
	}
	refs, err := c.compareTables(old.Tree())
	if err != nil {
		return err
	}
	if edit.Cause == Commit { // whose tables may have lain unnamed for long
		for _, t := range c.added {
			if err := s.Dir.CheckSize(t.Name(), t.FileBytes); err != nil {
				return err
			}
		}
	}
	c.values = s.Values.plan(refs, edit.NewValues, edit.Released)
	c.state = manifest.State{
		Store: s.ID, BackupOf: backupOf, DataKey: s.Dir.Key, Seed: s.Dir.Seed, LastNumber: s.Dir.LastNumber.Load(),
		Closed: edit.Cause == Close, Logs: old.Logs, Values: c.values.listed, Tree: c.tree.Encode(), Compression: s.Dir.Packer.Method(),
		Carried: old.Carried, Commits: manifest.Commits{Last: old.Commits.Last, Floor: old.Commits.Floor}, History: old.History,
		Generation: old.Number + 1, Origin: s.Origin, Incomplete: s.folder.Building,
	}
	if backupOf != (seal.ID{}) {
		c.state.Backups = old.Backups
	}
	switch edit.Cause {
	case Flush:
		c.state.Carried, c.state.Commits.Last = nil, max(old.Commits.Last, edit.LastCommit)
	case Commit:
		c.state.Commits.Last = old.Commits.Next()
	case Carry:
		if catalog.HasChange(edit.Rows) {
			c.state.Commits.Last = old.Commits.Next()
		}
		c.state.Carried, c.state.Closed = slices.Concat(old.Carried, edit.Rows), old.Closed && !s.inDoubt.Load()
	}
	if edit.History != nil {
		c.state.History = *edit.History
	}
	if edit.Logs != nil {
		c.state.Logs = *edit.Logs
	}
	return nil
}

func (s *Set) editTree(old *tree.Tree, edit Edit) (*tree.Tree, error) {
	switch {
	case edit.Merged != nil:
		return old.Replace(edit.Merged)
	case edit.Moved != nil:
		newer := old.Runs[:len(old.Runs)-len(edit.Moved.From.Runs)]
		return tree.New(slices.Concat(newer, edit.Moved.To.Runs)...), nil
	case len(edit.NewRuns) == 0:
		return old, nil
	}
	for _, run := range slices.Backward(edit.NewRuns) {
		s.lastRun++
		run.ID = s.lastRun
	}
	return tree.New(slices.Concat(edit.NewRuns, old.Runs)...), nil
}

// compareTables finds the tables that come and go, and returns how that changes
// the live bytes of each value file.
func (c *change) compareTables(old *tree.Tree) (table.ValueRefs, error) {
	refs := table.ValueRefs{}
	if c.tree == old {
		return refs, nil
	}
	c.added, c.removed = c.tree.TablesNotIn(old), old.TablesNotIn(c.tree)
	if err := refs.Add(c.added, 1); err != nil {
		return nil, err
	}
	return refs, refs.Add(c.removed, -1)
}

// install makes a saved change the current version.
func (s *Set) install(c *change, cause Cause) {
	old := s.Current()
	next := newVersion(&c.state, tree.Listed(c.tree), s.folder.Manifest.Bytes)
	dropped := s.Values.install(&c.values, old.Number)
	// Readers come first: a value file that is born in the current version must
	// never be pointed into from a view of an older one.
	s.readers.Publish(next, cause)
	s.current.Store(next)
	s.backupOf = c.state.BackupOf

	s.noteLogs(old, next)
	s.noteTables(c.added, c.removed, next.Number)
	s.Values.retire(dropped, next.Number)
	for _, name := range s.orphans {
		s.obsolete.add(obsoleteFile{name: name})
	}
	s.orphans = nil
	s.stopSparing(next)
	s.inDoubt.Store(false)
	s.readers.Changed()
}

// noteTables records the tables that come with a version, and retires those that go.
func (s *Set) noteTables(added, removed []*table.Table, number uint64) {
	for _, t := range added {
		s.born[t] = number
	}
	for _, t := range removed {
		s.obsolete.add(obsoleteFile{name: t.Name(), bytes: t.FileBytes, born: s.born[t], died: number, close: t.Close})
		delete(s.born, t)
	}
}

func (s *Set) discardNewFiles(edit Edit) {
	runs := edit.NewRuns
	if edit.Merged != nil {
		runs = []*tree.Run{&edit.Merged.Run}
	}
	for _, t := range tree.New(runs...).SortedTables() {
		t.Close()
		s.discardLocked(t.Name())
	}
	for _, file := range edit.NewValues {
		file.Close()
		s.discardLocked(file.Name())
	}
}

// Discard removes a closed file that the current version does not name. If a
// manifest in doubt may name it, that waits for the next edit.
func (s *Set) Discard(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discardLocked(name)
}

func (s *Set) discardLocked(name string) {
	if s.inDoubt.Load() {
		s.orphans = append(s.orphans, name)
	} else {
		s.remove(name)
	}
}

// Stale reports whether an empty edit would gain anything: the manifest is in
// doubt, or names a value file that nothing needs.
func (s *Set) Stale() bool { return s.inDoubt.Load() || s.Values.hasUnused() }

// Confirm makes sure that the current version is the one that a crash would leave.
func (s *Set) Confirm() error {
	if !s.inDoubt.Load() {
		return nil
	}
	return s.Apply(Edit{})
}

// RecordFinished makes the durable manifest say which value files are finished.
// Recovery cuts any other back to its recorded size, and with it every hard link.
func (s *Set) RecordFinished() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.folder.access.writes() || s.Current().Closed && !s.inDoubt.Load() {
		return s.Dir.Sync() // the manifest says so, but a kill may have left it unsynced
	}
	return s.applyLocked(Edit{})
}
