package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/wal"
)

// journal makes commits durable in groups. The first goroutine to need a sync
// leads: it writes and syncs for all that are sequenced by then. Those who come
// meanwhile wait, and one of them leads the next group.
type journal struct {
	// log is the active memtable's segment, or nil. It changes under the
	// writer lock, and only while every commit is durable.
	log atomic.Pointer[wal.Writer]
	// spare is an empty segment that the manifest already names.
	spare       atomic.Pointer[wal.Writer]
	previousEnd int64 // of the last segment; guarded by the writer lock

	// pointing is set before a record that points at large values is appended,
	// so that whoever syncs the record syncs them first.
	pointing atomic.Bool
	open     openLogs
	durable  atomic.Uint64 // the last commit that is
	promised atomic.Uint64 // the last that must be, before anyone sees it

	mu      sync.Mutex
	done    sync.Cond // a group has ended
	leading bool
	writers uint64 // in that group, or waiting when it ended
}

// A logFile is a segment that a memtable came from. It is open unless it was
// found by recovery.
type logFile struct {
	wal.Segment
	writer *wal.Writer
}

// await returns once commit seq is visible. It is then durable too, unless both
// it and the caller are unsynced.
func (e *Engine) await(seq uint64, unsynced bool) error {
	needed := seq
	if unsynced {
		needed = min(seq, e.journal.promised.Load())
	}
	err := e.makeDurable(needed)
	for err == nil && e.views.visible.Load().seq < seq {
		runtime.Gosched() // its committer is between the two views
	}
	return err
}

// makeDurable returns once commit seq is on disk.
func (e *Engine) makeDurable(seq uint64) error {
	j := &e.journal
	if j.durable.Load() >= seq {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.durable.Load() < seq {
		if j.leading {
			j.done.Wait()
			continue
		}
		if err := e.stopped(); err != nil {
			return err
		}
		j.leading = true
		before, company := j.durable.Load(), j.writers
		j.mu.Unlock()
		e.lead(before, company)
		j.mu.Lock()
		j.leading, j.writers = false, e.views.latest.Load().seq-before
		j.done.Broadcast()
	}
	return nil
}

// lead syncs one group. If it fails, the store is stopped.
func (e *Engine) lead(durable, company uint64) {
	if company > 1 && !e.config.NoSync {
		e.awaitCompany(durable, company)
	}
	v := e.views.latest.Load() // before the log, so all of it is in there
	if e.syncLog(e.journal.log.Load()) == nil {
		e.counters.syncs.Add(1)
		e.views.publish(v)
		e.journal.durable.Store(v.seq)
		e.watchers.wake()
	}
}

func (e *Engine) syncLog(log *wal.Writer) error {
	end, err := log.Flush()
	if err == nil && e.journal.pointing.Swap(false) {
		log.StartWriteback()
		err = e.syncStream() // the log is about to vouch for those values
	}
	if err == nil {
		err = log.Sync(end)
	}
	return e.check(err)
}

// syncEarly syncs the log on another goroutine, so that the disk works while a
// large commit enters the memtable. Whoever leads next finds nothing to sync.
func (e *Engine) syncEarly(log *wal.Writer) {
	j := &e.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.leading || e.stopped() != nil {
		return
	}
	j.leading = true
	go func() {
		_ = e.syncLog(log) // a failure stops the store, which the committer then finds
		j.mu.Lock()
		defer j.mu.Unlock()
		j.leading = false
		j.done.Broadcast()
	}()
}

// awaitCompany yields until all the writers of the last round have committed
// again, so that one sync serves them, or until the group stops growing.
func (e *Engine) awaitCompany(durable, writers uint64) {
	// Yields are counted too, since under testing/synctest the clock stands still.
	const patience, maxYields, maxGroup = 50 * time.Microsecond, 512, 1024
	seq, grew := durable, sinceStart()
	for yields := 0; yields < maxYields && time.Duration(sinceStart()-grew) < patience; yields++ {
		latest := e.views.latest.Load().seq
		if latest-durable >= min(writers, maxGroup) {
			return
		}
		if latest != seq {
			seq, grew, yields = latest, sinceStart(), 0
		}
		runtime.Gosched()
	}
}

// Sync makes every commit so far durable.
func (e *Engine) Sync() error {
	return e.call(context.Background(), func(context.Context) error {
		return combine(e.makeDurable(e.views.latest.Load().seq), e.stopped())
	})
}

// openLog gives the active memtable a segment, under the writer lock.
func (e *Engine) openLog() error {
	log := e.journal.spare.Swap(nil)
	if log == nil {
		var err error
		if log, err = e.createLog(); err != nil {
			return err
		}
	}
	log.Start(e.journal.previousEnd)
	e.active.logs = []logFile{{log.Segment, log}}
	e.journal.log.Store(log)
	e.settler.unflushedSince.Store(0) // all that is older is being flushed
	e.settler.noteUnflushed()
	return nil
}

func (e *Engine) createLog() (*wal.Writer, error) {
	e.editing.Lock()
	defer e.editing.Unlock()
	// The manifest lists segments in order of use, so a spare that has just
	// appeared must be used first.
	if log := e.journal.spare.Swap(nil); log != nil {
		return log, nil
	}
	log, err := wal.Create(e.dir)
	if err != nil {
		return nil, err
	}
	if err := e.applyLocked(edit{newLog: log}); err != nil {
		if e.stopped() == nil {
			log.Close()
			e.remove(log.Segment.Name())
		} else {
			log.Close()
		}
		return nil, err
	}
	e.journal.open.add(log)
	return log, nil
}

// openLogs is the segments that are open, for Stats, Check and Close.
type openLogs struct {
	mu   sync.Mutex
	list []*wal.Writer
}

func (o *openLogs) add(log *wal.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = append(o.list, log)
}

func (o *openLogs) remove(log *wal.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = slices.DeleteFunc(o.list, func(other *wal.Writer) bool { return other == log })
}

func (o *openLogs) all() []*wal.Writer {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.list)
}
