package history

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
)

// Store is how a keeper and its feeds see the store.
type Store interface {
	// Setting returns what the manifest says of history, and Save changes that.
	Setting() manifest.History
	Save(manifest.History) error
	// IsBackup reports whether the store is a backup that has had no commit of its own.
	IsBackup() bool
	// Now reads the store's clock.
	Now() time.Time

	// Read calls read with what readers see.
	Read(read func(*snapshot.Snapshot) error) error
	// Update runs a small transaction of the store's own, and commits it durably.
	Update(ctx context.Context, update func(Txn) error) error
	// BetweenCommits calls work while every commit is durable, and no other can be made.
	BetweenCommits(ctx context.Context, work func() error) error

	// ReadDurable is Read for a feed. It first makes what it shows durable, and fails
	// once the store is closing.
	ReadDurable(read func(*snapshot.Snapshot) error) error
	// Changed returns a channel that is closed when ReadDurable may give something new.
	Changed() <-chan struct{}
	// Closing reports whether Close has begun, which closes that channel too.
	Closing() bool
	// Stopped returns why the store will never have another commit, or nil.
	Stopped() error
}

// Txn is a transaction of Store.Update. All of it goes through the log.
type Txn interface {
	Writes
	// Write adds a row, which is not recorded.
	Write(kind row.Kind, key, body []byte)
	// Full reports whether the transaction is as large as it should get.
	Full() bool
	// Recorder returns its recorder, or nil if the level is Off.
	Recorder() *Recorder
}

// Config is what a keeper's user decides.
type Config struct {
	// Poll is the time from one look for old commits and lapsed keys to the next.
	Poll time.Duration
	// ReadOnly is set if nothing may be written.
	ReadOnly bool
	Log      *slog.Logger
}

// FeedLag is how far a feed may fall behind in a store that has no period.
const FeedLag = time.Minute

// Keeper looks after the history of one open store. It is safe for concurrent use.
type Keeper struct {
	// Worker is for running Step.
	Worker *background.Worker

	store  Store
	config Config

	// forFeeds is set while commits are recorded whatever the period. Like the period, it
	// changes only between commits.
	forFeeds atomic.Bool
	// feedsMu guards feeds, which counts the open ones, and is held to clear forFeeds.
	feedsMu sync.Mutex
	feeds   int

	// mu is held for each step and each change of the level, and comes before the store's locks.
	mu        sync.Mutex
	lastRound background.Moment
	// unindexed is the first key that is yet to be indexed.
	unindexed []byte
}

// NewKeeper returns the keeper of a store. It reads nothing.
func NewKeeper(store Store, config Config) *Keeper {
	return &Keeper{Worker: background.NewWorker("upkeep of history", config.Log), store: store, config: config}
}

// Level returns how much a commit must record now.
func (k *Keeper) Level() Level {
	switch {
	case k.store.Setting().Period > 0:
		return Kept
	case k.forFeeds.Load():
		return ForFeeds
	}
	return Off
}

// SetPeriod has the store keep each commit for so long.
func (k *Keeper) SetPeriod(ctx context.Context, period time.Duration) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	defer k.Worker.Wake()
	k.lastRound.Unset()
	if err := k.sweep(ctx); err != nil {
		return err
	}
	setting := k.store.Setting()
	if setting.Period == period {
		return nil
	}
	if setting.Period == 0 || period == 0 {
		setting.Indexed, k.unindexed = false, nil
	}
	setting.Period, setting.HasRows = period, true
	err := k.store.BetweenCommits(ctx, func() error {
		if period == 0 {
			k.forFeeds.Store(true) // so that those that are open go on
		}
		return k.store.Save(setting)
	})
	if err != nil {
		return err
	}
	return k.sweep(ctx)
}

// recordForFeeds makes sure that commits are recorded, for a feed that is counted.
func (k *Keeper) recordForFeeds(ctx context.Context) error {
	if k.config.ReadOnly || k.Level() != Off {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.sweep(ctx); err != nil || k.Level() != Off {
		return err
	}
	return k.store.BetweenCommits(ctx, func() error {
		err := k.store.Save(manifest.History{HasRows: true})
		k.forFeeds.Store(err == nil)
		return err
	})
}

func (k *Keeper) countFeed(change int) {
	k.feedsMu.Lock()
	defer k.feedsMu.Unlock()
	k.feeds += change
	if k.feeds == 0 && k.forFeeds.Load() {
		k.Worker.Wake()
	}
}

// ifNoFeeds calls do, unless a feed is open. None opens meanwhile.
func (k *Keeper) ifNoFeeds(do func()) {
	k.feedsMu.Lock()
	defer k.feedsMu.Unlock()
	if k.feeds == 0 {
		do()
	}
}

// unwanted reports whether the store may have rows of history that nobody will read.
func (k *Keeper) unwanted() bool {
	setting := k.store.Setting()
	unwanted := setting.Period == 0 && setting.HasRows
	if unwanted && k.forFeeds.Load() {
		unwanted = false
		k.ifNoFeeds(func() { unwanted = true })
	}
	return unwanted
}

// sweep stops recording and drops every row, if they are unwanted. It must come before
// recording starts again, since the commits in between would be a hole.
func (k *Keeper) sweep(ctx context.Context) error {
	if !k.unwanted() {
		return nil
	}
	err := k.store.Update(ctx, func(txn Txn) error {
		k.ifNoFeeds(func() { k.forFeeds.Store(false) })
		if !k.forFeeds.Load() {
			txn.Write(row.RangeDelete, catalog.Upkeep.Start, catalog.Upkeep.End)
		}
		return nil
	})
	if err != nil || k.forFeeds.Load() {
		return err
	}
	return k.store.Save(manifest.History{})
}

// Step is the background.Task of history. It leaves a backup as it is, since a commit
// would make that a store in its own right.
func (k *Keeper) Step(ctx context.Context) (worked bool, wait time.Duration, err error) {
	if !k.store.Setting().HasRows || k.store.IsBackup() {
		return false, background.Forever, nil // the worker is woken when either changes
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unwanted() {
		return true, 0, k.noteSuccess(k.sweep(ctx))
	}
	if wait := k.lastRound.Until(k.config.Poll); k.lastRound.IsSet() && wait > 0 {
		return false, wait, nil
	}
	more := false
	for _, chore := range []func(context.Context) (progress, error){k.dropOld, k.deleteLapsed, k.index} {
		made, err := chore(ctx)
		if err != nil {
			return false, 0, err
		}
		worked, more = worked || made != nothingToDo, more || made == moreToDo
	}
	if !more {
		k.lastRound.Set()
	}
	return worked, k.config.Poll, k.noteSuccess(nil)
}

// BeforeClose does what is due, since a store that is only ever open for a moment would
// else keep its history for ever. No feed may be read any more.
func (k *Keeper) BeforeClose() error {
	if !k.store.Setting().HasRows || k.store.IsBackup() {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	ctx := context.Background()
	k.forFeeds.Store(false)
	if k.unwanted() {
		return k.sweep(ctx)
	}
	if _, err := k.dropOld(ctx); err != nil {
		return err
	}
	_, err := k.deleteLapsed(ctx)
	return err
}

func (k *Keeper) noteSuccess(err error) error {
	if err == nil {
		k.Worker.Succeeded()
	}
	return err
}

// progress is what one bounded piece of a chore came to.
type progress uint8

const (
	nothingToDo progress = iota
	allDone
	moreToDo
)

// dropOld drops the commits that are older than the period. It waits until the oldest is
// well past that, so that each range delete is worth its flush.
func (k *Keeper) dropOld(ctx context.Context) (progress, error) {
	const slackParts, commitsAtOnce = 16, 1 << 20
	period := k.store.Setting().Period
	if period == 0 {
		period = FeedLag
	}
	var first, last uint64
	err := k.store.Read(func(in *snapshot.Snapshot) error {
		rows := commitRows{in: in, span: Commits}
		oldest, err := rows.nextHead(0)
		if oldest.version == 0 {
			return err
		}
		if end := k.store.Now().Add(-period); oldest.time.Before(end.Add(-period / slackParts)) {
			first = oldest.version
			last, err = LastUpTo(ctx, in, oldest.previous, end, commitsAtOnce)
		}
		return err
	})
	if first == 0 || err != nil {
		return nothingToDo, err
	}
	made := allDone
	if last-first+1 >= commitsAtOnce {
		made = moreToDo
	}
	return made, k.store.Update(ctx, func(txn Txn) error {
		txn.Write(row.RangeDelete, Commits.Start, commitsAfter(last).Start)
		return nil
	})
}
