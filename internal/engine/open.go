package engine

import (
	"context"
	"log/slog"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/journal"
	"github.com/dreydb/drey/internal/merge"
	"github.com/dreydb/drey/internal/salvage"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/stage"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/watch"
)

// Open opens the store in path, and creates it if need be. After a clean Close
// it reads the manifest and nothing else.
func Open(path string, config Config) (*Engine, error) {
	if config.Follow {
		return openFollower(path, config)
	}
	access := version.Create
	if config.ReadOnly {
		access = version.Read
	} else if config.Incomplete {
		access = version.Write
	}
	folder, err := version.Lock(config.location(path), access)
	if err != nil {
		return nil, err
	}
	folder.Building = config.Incomplete
	e, err := assemble(folder, config)
	if err != nil {
		folder.Dir.Close()
		return nil, err
	}
	if err := fault.Guard(e.load); err != nil {
		e.closeFiles()
		return nil, err
	}
	if !config.ReadOnly && !config.Manual {
		e.startBackground()
	}
	return e, nil
}

// assemble makes the parts, each from those before it.
func assemble(folder *version.Folder, config Config) (e *Engine, err error) {
	config.Sizes = config.sizes()
	e = &Engine{config: config, log: slog.New(slog.DiscardHandler)}
	if config.Logger != nil {
		e.log = config.Logger.With(slog.String("store", folder.Dir.Path))
		e.writer.hints = slowWaits{e.log, config.SlowWait}
	}
	e.writer.proxy = make(chan struct{}, 1)
	e.conflicts.limitBytes = config.ConflictBytes
	e.watchers = watch.NewHub(watchedStore{e}, watch.Limits{BacklogBytes: config.BacklogBytes, Patience: config.WatchPatience})
	folder.Dir.OnStop = func(err error) {
		e.log.Error("drey: writing has stopped", slog.Any("error", err))
		e.watchers.Stop(err)
		e.views.shown.Raise()
	}
	folder.Dir.OnLeftover = e.wakeBackground

	e.files, err = version.Load(folder, versionReaders{e}, e.log)
	if err != nil {
		return nil, err
	}
	e.seed = e.files.Dir.Seed
	e.views.start(e, e.files.Current())
	e.journal = journal.New(e.files, syncedViews{&e.views, e.watchers}, journal.Config{
		NoSync: config.NoSync, Overlap: !config.Manual,
		OnFailure: func(error) { e.flusher.hurry() },
	})
	e.reserve = space.New(e.files, space.Config{
		Sizes: config.Sizes, Log: e.log, OnChange: e.wakeBackground,
		Unflushed: func() (int64, int64) { return e.views.latest.Load().memtableBytes(), e.journal.FileBytes() },
	})
	e.staging = stage.NewArea(e.files, e.reserve, stage.Config{SmallBytes: int(config.InlineBytes), Commits: e.journal})
	e.flusher = newFlusher(e)
	e.merges = merge.New(e.files, e.reserve, merge.Config{
		Sizes: config.Sizes, Log: e.log, IdleAge: config.IdleAge, Unflushed: e.flusher.unflushed.IsSet,
		Now: e.lapsedBy, ClockJumps: config.Now != nil,
	})
	e.history = history.NewKeeper(keptStore{e}, config.history(e.log))
	e.tasks = e.backgroundTasks()
	e.lastVerified.Set()
	e.life.ctx, e.life.cancel = context.WithCancel(context.Background())
	return e, nil
}

func (e *Engine) load() error {
	if e.files.Current().Closed {
		e.flusher.loadCarried()
	} else if err := e.flusher.recover(); err != nil {
		return err
	}
	if e.config.Preload {
		return preload(e.files.Current().Tree(), &e.files.Values.Files)
	}
	return nil
}

// versionReaders is the engine as the set of files sees it.
type versionReaders struct{ *Engine }

func (e versionReaders) Publish(v *version.Version, cause version.Cause) {
	e.views.install(v, cause)
	if cause == version.Flush || cause == version.Commit {
		e.merges.NoteNewRun()
	}
}

func (e versionReaders) Pinned(yield func(uint64) bool) {
	for p := range e.views.slots.inUse {
		if !yield(p.version) {
			return
		}
	}
	e.watchers.Pinned(yield)
}

func (e versionReaders) Changed() { e.wakeBackground() }

// syncedViews is the order of commits as the journal sees it.
type syncedViews struct {
	*views
	watchers *watch.Hub
}

func (s syncedViews) EndSync() {
	s.showSynced()
	s.watchers.Wake()
}

// watchedStore is the engine as watchers see it.
type watchedStore struct{ *Engine }

func (e watchedStore) Visible() uint64 { return e.views.visible.Load().seq }

func (e watchedStore) ReadLatest(read func(uint64, *snapshot.Snapshot) error) error {
	held := e.views.pinInternal(&e.views.latest)
	defer held.release()
	rows := held.snapshot()
	return read(held.view.seq, &rows)
}

// Rekey changes the key of the closed store in path.
func Rekey(path string, config Config, newKey []byte) error {
	return version.Rekey(config.location(path), newKey)
}

// Salvage builds a store at to from all that can be read of the one at from.
func Salvage(ctx context.Context, from, to string, config Config) ([]salvage.Damage, error) {
	return salvage.Run(ctx, salvage.Config{From: config.location(from), To: config.location(to), Sizes: config.sizes(), Now: config.now()})
}
