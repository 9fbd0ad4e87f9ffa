package journal

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// group makes commits durable in groups. The first goroutine to need a sync
// leads: it writes and syncs for all that have committed by then. Those who come
// meanwhile wait, and one of them leads the next group.
type group struct {
	durable atomic.Uint64 // the newest commit that is known to be on disk
	syncs   atomic.Int64

	mu      sync.Mutex
	ended   sync.Cond // signalled when a leader is done
	leading bool
	started *wal.Writer // what the leader is syncing, if StartSync has made it one
	writers uint64      // in the last group, or waiting when it ended
}

// Syncs returns how many groups have been synced.
func (j *Journal) Syncs() int64 { return j.group.syncs.Load() }

// AwaitSync returns once the sync that is under way has ended, or at once if there is none.
func (j *Journal) AwaitSync() {
	g := &j.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leading {
		g.ended.Wait()
	}
}

// WaitDurable returns once commit seq is on disk, and readers have been shown it.
func (j *Journal) WaitDurable(seq uint64) error {
	g := &j.group
	if g.durable.Load() >= seq {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.durable.Load() < seq {
		if g.leading {
			g.ended.Wait()
		} else if err := j.lead(); err != nil {
			return err
		}
	}
	return nil
}

// lead syncs one group. It gives up the group's lock meanwhile.
func (j *Journal) lead() error {
	g := &j.group
	before, company := g.durable.Load(), g.writers
	g.leading = true
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		g.leading, g.writers = false, j.commits.Last()-before
		g.ended.Broadcast()
	}()

	if company > 1 && !j.config.NoSync {
		j.awaitCompany(before, company)
	}
	last := j.commits.BeginSync() // before looking at the log, so that all of these are in it
	if log := j.newest.Load(); log != nil {
		if err := j.sync(log); err != nil {
			return err
		}
		g.syncs.Add(1)
	}
	j.commits.EndSync()
	j.set.Followers().Show(last)
	g.durable.Store(last)
	return nil
}

// sync makes a segment durable, and the values that it points at. It is for the leader.
func (j *Journal) sync(log *wal.Writer) error {
	if err := j.Err(); err != nil {
		return err
	}
	defer j.SyncTime.Since(vfs.Uptime())
	end, err := log.WriteBuffered()
	if err == nil && j.pointing.Swap(false) {
		log.StartWriteback()
		err = j.Values.Sync()
	}
	if err == nil {
		err = log.Sync(end)
	}
	if err != nil {
		return j.fail(err)
	}
	return nil
}

// StartSync syncs the open segment on another goroutine, so that the disk works
// while writers go on. Whoever leads next finds only what has come since to do.
func (j *Journal) StartSync() {
	g, log := &j.group, j.active
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.leading || !j.config.Overlap {
		return
	}
	g.leading, g.started = true, log
	go func() {
		_ = j.sync(log) // the next leader finds any failure in Err
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leading, g.started = false, nil
		g.ended.Broadcast()
	}()
}

// awaitCompany yields until all the writers of the last group have committed
// again, so that one sync serves them, or until the group stops growing.
func (j *Journal) awaitCompany(durable, writers uint64) {
	// Yields are counted too, since under testing/synctest the clock stands still.
	const patience, maxYields, maxGroup = 50 * time.Microsecond, 512, 1024
	seq, grew := durable, vfs.Uptime()
	for yields := 0; yields < maxYields && vfs.Uptime()-grew < patience; yields++ {
		last := j.commits.Last()
		if last-durable >= min(writers, maxGroup) {
			return
		}
		if last != seq {
			seq, grew, yields = last, vfs.Uptime(), 0
		}
		runtime.Gosched()
	}
}

// forget makes sure that no leader uses a segment, now or later.
func (j *Journal) forget(log *wal.Writer) {
	g := &j.group
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.leading && (j.newest.Load() == log || g.started == log) {
		g.ended.Wait()
	}
	j.newest.CompareAndSwap(log, nil)
}
