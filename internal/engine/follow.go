package engine

import (
	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/follow"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/watch"
)

// A follower is a read-only engine whose views come from package follow, and not from
// commits and flushes of its own. Reading is the same in both.

// openFollower is Open for Config.Follow.
func openFollower(path string, config Config) (*Engine, error) {
	config.ReadOnly = true
	manifests, err := follow.Open(config.location(path))
	if err != nil {
		return nil, err
	}
	e, err := assemble(manifests.Folder, config)
	if err != nil {
		manifests.Folder.Dir.Close()
		return nil, err
	}
	err = fault.Guard(func() (err error) {
		e.follower, err = follow.Start(e.life.ctx, manifests, e.files, followedViews{e}, background.NewWorker("follow", e.log))
		if err == nil && config.Preload {
			err = preload(e.files.Current().Tree(), &e.files.Values.Files)
		}
		return err
	})
	if err != nil {
		e.closeFiles()
		return nil, err
	}
	worker := e.follower.Worker
	e.tasks = []task{{worker: worker, do: e.follower.Poll, reported: true}}
	if !config.Manual {
		e.life.work.Go(func() { e.history.Worker.Run(e.life.ctx, background.Forever, e.history.StopAsking) })
		e.life.work.Go(func() { worker.Run(e.life.ctx, follow.PollInterval, e.follower.Poll) })
	}
	return e, nil
}

// followedViews is the engine as a follower sees it.
type followedViews struct{ *Engine }

func (e followedViews) Show(state follow.State, commits uint64) {
	vs := &e.views
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v := &view{
		seq: vs.Last() + commits, commit: state.Commit, active: state.Active,
		immutable: &immutable{frozen: state.Frozen, tables: state.Version.Tables, version: state.Version},
	}
	vs.latest.Store(v)
	vs.visible.Store(v)
	vs.shown.Raise()
}

// ShowCommit needs to pin no view, since only its caller lets files go.
func (e followedViews) ShowCommit(state follow.State, commit follow.Commit) {
	values, now := &e.files.Values.Files, e.config.now()
	before := e.views.latest.Load().snapshot(values, now)
	e.Show(state, 1)
	after := e.views.latest.Load()
	first, err := firstNewBucket(&before, commit)
	if err != nil {
		e.EndWatchers(err)
		return
	}
	e.watchers.Enqueue(&watch.Commit{
		Seq: after.seq, Batch: commit.Batch, Spilled: commit.Spilled, FirstBucket: first,
		After: after.snapshot(values, now), Version: after.version.Number,
	})
	e.watchers.Deliver()
}

// firstNewBucket returns a number from which on every bucket is new with the commit, or 0
// if it has made none.
func firstNewBucket(before *snapshot.Snapshot, commit follow.Commit) (catalog.Bucket, error) {
	mayCreate := commit.Spilled != nil
	row.Each(commit.Batch, func(r *row.Row) bool {
		mayCreate = string(r.Key) == string(catalog.LastKey)
		return !mayCreate
	})
	if !mayCreate {
		return 0, nil
	}
	stored, err := before.Get(catalog.LastKey, table.Lazy)
	if stored == nil {
		return catalog.Root + 1, err
	}
	last, err := catalog.Parse(stored)
	return last + 1, err
}

func (e followedViews) Watched() bool                  { return e.watchers.Active() }
func (e followedViews) Pinned(yield func(uint64) bool) { versionReaders(e).Pinned(yield) }

func (e followedViews) EndWatchers(err error) {
	e.watchers.Interrupt(err)
	e.views.shown.Raise() // so that feeds look for a failure
}
