package engine

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// A view is the whole store after one commit. It never changes.
type view struct {
	// seq is the view's last commit. Commits are counted from Open.
	seq uint64
	// commit is the version of the last commit that has one, which lasts as long as the store.
	commit uint64
	active memtable.Snapshot
	*immutable
}

// immutable is the part of a view that commits through the log leave alone.
type immutable struct {
	frozen memtable.Snapshot
	// tables is version.Tables, repeated so that a Get follows one pointer fewer.
	tables  *tree.Listing
	version *version.Version
	// frozenSeq is the last commit in frozen.
	frozenSeq uint64
}

// commits returns how far the view's commits have got in their versions.
func (v *view) commits() manifest.Commits {
	commits := v.version.Commits
	commits.Last = v.commit
	return commits
}

// Version returns the version of the last commit that the transaction sees.
func (t *Txn) Version() uint64 { return t.view.commit }

func (v *view) expiring() bool { return v.active.Expiring || v.frozen.Expiring || v.tables.Expiring }

func (v *view) snapshot(values *blob.Set, now int64) snapshot.Snapshot {
	return snapshot.Snapshot{Active: v.active, Frozen: v.frozen, Runs: v.tables.Tree().Runs, Values: values, Now: now, Commits: v.commits(), History: v.version.History}
}

func (v *view) memtables() [2]*memtable.Table {
	return [...]*memtable.Table{v.active.Table(), v.frozen.Table()}
}

func (v *view) memtableBytes() (bytes int64) {
	for _, rows := range v.memtables() {
		if rows != nil {
			bytes += rows.Bytes()
		}
	}
	return bytes
}

// noView keeps a slot claimed, and pins nothing: no file is in its version.
var noView = &view{immutable: &immutable{version: &version.Version{Number: math.MaxUint64}}}

// views publishes views, and knows which are in use.
//
// A transaction claims a slot by storing a view in it, and then checks that
// the view is still current. Whoever deletes files replaces the views first
// and looks at the slots after. So either the transaction sees the new view
// and tries again, or its old one is seen.
type views struct {
	// visible has every durable commit. latest has those that are still on
	// their way to the disk too, and is what writers build on.
	visible, latest atomic.Pointer[view]
	slots           slots
	// shown is raised when the visible view is replaced.
	shown background.Signal

	// mu is held to replace either view.
	mu sync.Mutex
	// syncing is the view that the journal's leader is making durable.
	syncing *view
	// spilledCommit pins the view that a spilled commit has just made, until its
	// committer takes it. The writer lock guards it.
	spilledCommit *Txn
}

func (vs *views) start(e *Engine, first *version.Version) {
	v := &view{commit: first.Commits.Last, immutable: &immutable{tables: first.Tables, version: first}}
	vs.slots.start(e)
	vs.latest.Store(v)
	vs.visible.Store(v)
}

// pin claims a slot for the view that from points to.
func (vs *views) pin(from *atomic.Pointer[view]) *Txn {
	v := from.Load()
	t := vs.slots.claim(v)
	t.follow(from, v)
	return t
}

// follow gives t the view that from points to, given the one that its slot has.
func (t *Txn) follow(from *atomic.Pointer[view], v *view) {
	for current := from.Load(); current != v; current = from.Load() {
		v = current
		t.repin(v)
	}
	t.view = v
}

// pinInternal is pin for the engine's own use, which Stats does not count.
func (vs *views) pinInternal(from *atomic.Pointer[view]) *Txn {
	t := vs.pin(from)
	t.internal.Store(true)
	t.repin(t.view) // in case it was parked meanwhile, and counted as a user's
	return t
}

// unpinned runs work with no file pinned by t, and then gives t the latest view.
// All that t has lent or read is invalid afterwards, so it is only for a commit.
func (t *Txn) unpinned(work func()) {
	t.repin(noView)
	defer t.follow(&t.engine.views.latest, noView)
	work()
}

// Last returns the newest commit.
func (vs *views) Last() uint64 { return vs.latest.Load().seq }

// add makes a commit part of the latest view, and of the visible one too if it is
// not to wait for the disk. The memtable has its batch already.
func (vs *views) add(active memtable.Snapshot, batch []byte, visible bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	old := vs.latest.Load()
	v := &view{seq: old.seq + 1, commit: old.commit, active: active, immutable: old.immutable}
	if catalog.HasChange(batch) {
		v.commit = old.commits().Next()
	}
	vs.latest.Store(v)
	if visible {
		vs.visible.Store(v)
		vs.shown.Raise()
	}
}

// BeginSync returns Last, and remembers its view for showSynced.
func (vs *views) BeginSync() uint64 {
	vs.syncing = vs.latest.Load()
	return vs.syncing.seq
}

// showSynced shows readers the commits that BeginSync remembered. No memtable was
// frozen meanwhile, unless all of those were visible already.
func (vs *views) showSynced() {
	v := vs.syncing
	vs.syncing = nil
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if v.seq <= vs.visible.Load().seq {
		return
	}
	if current := vs.latest.Load().immutable; v.immutable != current {
		v = &view{seq: v.seq, commit: v.commit, active: v.active, immutable: current}
	}
	vs.visible.Store(v)
	vs.shown.Raise()
}

// change replaces each of the two views with a changed copy.
func (vs *views) change(edit func(*view)) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	for _, p := range [...]*atomic.Pointer[view]{&vs.latest, &vs.visible} {
		v := *p.Load()
		part := *v.immutable
		v.immutable = &part
		edit(&v)
		p.Store(&v)
	}
	vs.shown.Raise()
}

// freeze makes the active memtable the frozen one. No commit may be under way.
func (vs *views) freeze() {
	last := vs.Last()
	vs.change(func(v *view) { v.frozen, v.frozenSeq, v.active = v.active, last, memtable.Snapshot{} })
}

// install puts a new version in both views.
func (vs *views) install(next *version.Version, cause version.Cause) {
	vs.change(func(v *view) {
		v.version, v.tables = next, next.Tables
		if cause == version.Flush || cause == version.Commit {
			v.commit = max(v.commit, next.Commits.Last)
		}
		switch cause {
		case version.Flush: // which makes durable any commit whose sync has failed
			v.frozen, v.seq = memtable.Snapshot{}, max(v.seq, v.frozenSeq)
		case version.Commit:
			v.seq++
		}
	})
	if cause == version.Commit {
		// Watchers are yet to read its tables, which a merge could drop at once.
		vs.spilledCommit = vs.pinInternal(&vs.latest)
	}
}
