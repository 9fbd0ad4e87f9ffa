package history

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs"
)

// A store with no period records its commits only while a feed is open, and keeps each for
// FeedLag. A feed in the writer's process starts that between two commits. One in a
// follower can only ask, through a lock that the writer looks for now and then as it
// begins a transaction. A transaction that was open already is then a hole, which the feed
// finds like any other.

const (
	// FeedLag is how far a feed may fall behind in a store that has no period.
	FeedLag = time.Minute
	// The writer looks for a follower's request once in each tick of lookEvery in which it
	// begins a transaction.
	lookEvery = 8 * time.Millisecond
	// A follower's request outlasts its feeds by askFor. A first feed is refused if a busy
	// writer has gone on before it saw the request, and the next then succeeds.
	askFor = 10 * time.Second
)

// audience is who reads a store's commits, whatever its period.
type audience struct {
	// recording is set while commits are recorded for it.
	recording atomic.Bool
	// lastLook is the tick in which a follower's request was last looked for.
	lastLook atomic.Int64

	// mu guards the rest, and is held to change recording or the manifest's setting. It
	// comes after the writer lock.
	mu    sync.Mutex
	feeds int
	// lastFeed is when a follower last had a feed. It is unset unless it is asking.
	lastFeed background.Moment
}

// BeforeTransaction returns the level for a user's transaction that began at a time, in
// milliseconds. That is only to save reading a clock, and is 0 if it is not the system's.
func (k *Keeper) BeforeTransaction(now int64) Level {
	if level := k.Level(); level != Off {
		return level
	}
	if now == 0 {
		now = vfs.Uptime().Milliseconds()
	}
	if tick := now/lookEvery.Milliseconds() + 1; k.audience.lastLook.Load() != tick {
		if k.store.IsAsked() {
			_ = k.startRecording() // No commit fails for a follower, whose feed finds the hole.
		}
		k.audience.lastLook.Store(tick)
	}
	return k.Level()
}

// record makes sure that commits are recorded, for a feed that is counted.
func (k *Keeper) record(ctx context.Context) error {
	switch {
	case k.config.Role == Follower && k.store.Setting().Period == 0:
		return k.ask()
	case k.config.Role == Writer && k.Level() == Off:
		return k.store.BetweenCommits(ctx, k.startRecording)
	}
	return nil
}

func (k *Keeper) startRecording() error {
	a := &k.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	if !k.store.Setting().HasRows {
		if err := k.store.Save(manifest.History{HasRows: true}); err != nil {
			return err
		}
	}
	a.recording.Store(true)
	return nil
}

// ask returns once any transaction that the writer begins will be recorded.
func (k *Keeper) ask() error {
	a := &k.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lastFeed.IsSet() {
		return nil
	}
	if err := k.store.Ask(true); err != nil {
		return err
	}
	a.lastFeed.Set()
	time.Sleep(3 * lookEvery) // which allows for a coarse clock
	return nil
}

// StopAsking is the background.Task of a follower's keeper.
func (k *Keeper) StopAsking(context.Context) (worked bool, wait time.Duration, err error) {
	a := &k.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.feeds > 0 {
		return false, background.Forever, nil
	}
	if wait := a.lastFeed.Until(askFor); wait > 0 {
		return false, wait, nil
	}
	a.lastFeed.Unset()
	return true, 0, k.store.Ask(false)
}

func (k *Keeper) countFeed(change int) {
	a := &k.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	a.feeds += change
	if a.lastFeed.IsSet() {
		a.lastFeed.Set()
	}
	if a.feeds == 0 {
		k.Worker.Wake()
	}
}

// ifUnwanted calls do if the store may have rows of history that nobody will read, and
// reports whether it did. Nobody begins to want them meanwhile.
func (k *Keeper) ifUnwanted(do func()) bool {
	a := &k.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	setting := k.store.Setting()
	if setting.Period > 0 || !setting.HasRows || a.feeds > 0 && !k.store.Closing() || k.store.IsAsked() {
		return false
	}
	do()
	return true
}

func (k *Keeper) unwanted() bool { return k.ifUnwanted(func() {}) }

// changeSetting saves a change to what the manifest says.
func (k *Keeper) changeSetting(change func(*manifest.History)) error {
	k.audience.mu.Lock()
	defer k.audience.mu.Unlock()
	setting := k.store.Setting()
	change(&setting)
	return k.store.Save(setting)
}
