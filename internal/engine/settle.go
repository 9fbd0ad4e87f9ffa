package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// settler is the background work: merges, flushing a memtable that has grown
// old, and emptying the trash. One goroutine does it, a bounded step at a time.
// Since nothing else changes an existing run, merges cannot race.
type settler struct {
	wakeup  chan struct{}
	samples chan sample

	// Moments, as read by sinceStart. Zero is never.
	unflushedSince, lastNewRun atomic.Int64
	recovering                 atomic.Bool  // the frozen memtable came from a crash
	delayPerMiB                atomic.Int64 // that writers owe, in nanoseconds
	// failure is the last background error, until the work succeeds.
	// unreported is the same, until a writer has been told.
	failure, unreported atomic.Pointer[error]

	merging sync.Mutex
	// jobs is the merge under way, then one among newer runs that it has given
	// way to, and so on. It is guarded by merging, like heat.
	jobs []*tree.Job
	heat tree.Heat
}

// A sample is time that reads wasted near a key.
type sample struct {
	key    []byte
	wasted time.Duration
}

var processStart = time.Now()

func sinceStart() int64 { return int64(time.Since(processStart)) + 1 }

func (s *settler) wake() {
	select {
	case s.wakeup <- struct{}{}:
	default:
	}
}

func (s *settler) report(key []byte, wasted time.Duration) {
	if len(s.samples) < cap(s.samples) {
		select {
		case s.samples <- sample{bytes.Clone(key), wasted}:
			s.wake()
		default:
		}
	}
}

func (s *settler) noteUnflushed() {
	if s.unflushedSince.CompareAndSwap(0, sinceStart()) {
		s.wake()
	}
}

func (s *settler) noteNewRun() { s.lastNewRun.Store(sinceStart()) }

// note records how background work ended.
func (s *settler) note(e *Engine, work string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w (in a background %s)", err, work)
		e.log(slog.LevelError, "background work failed", slog.Any("error", err))
		s.failure.Store(&err)
		// The reserve tells writers of a full disk, for just as long as it is so.
		if !errors.Is(err, vfs.ErrNoSpace) {
			s.unreported.Store(&err)
		}
	}
}

// takeFailure returns the failure that no writer has been told of.
func (s *settler) takeFailure() error {
	if err := s.unreported.Load(); err != nil && s.unreported.CompareAndSwap(err, nil) {
		return *err
	}
	return nil
}

// settle is the background goroutine.
func (e *Engine) settle() {
	const minRetry, maxRetry = 100 * time.Millisecond, time.Minute
	defer e.work.Done()
	// Begin asleep, so that a process that only reads, briefly, starts nothing.
	e.sleep(e.config.IdleAge, e.settler.wakeup)
	for retry := minRetry; e.life.Err() == nil && e.stopped() == nil; {
		worked, wait, err := e.settleOnce()
		e.settler.note(e, "flush or merge", err)
		if err != nil || !worked {
			e.settler.delayPerMiB.Store(0) // waiting would help nobody
		}
		switch {
		case err != nil:
			e.awaitRetry(retry, errors.Is(err, vfs.ErrNoSpace))
			retry = min(2*retry, maxRetry)
		case worked:
			retry = minRetry
			e.settler.failure.Store(nil)
		default:
			e.sleep(wait, e.settler.wakeup)
		}
	}
}

// awaitRetry waits after a failure. If that was for want of space, a commit or
// more free space ends the wait early.
func (e *Engine) awaitRetry(wait time.Duration, forSpace bool) {
	const poll = 100 * time.Millisecond
	if !forSpace {
		e.sleep(wait, nil)
		return
	}
	seq, free := e.views.latest.Load().seq, e.freeBytes()
	for ; wait > 0 && e.life.Err() == nil; wait -= poll {
		if e.sleep(poll, nil); e.views.latest.Load().seq != seq || e.freeBytes() > free+minReserveBytes {
			return
		}
	}
}

const forever = time.Duration(math.MaxInt64)

func (e *Engine) sleep(d time.Duration, wakeup <-chan struct{}) {
	var timeout <-chan time.Time
	if d != forever {
		timer := time.NewTimer(d)
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-e.life.Done():
	case <-wakeup:
	case <-timeout:
	}
}

// Step does one piece of background work for a Manual engine, and reports
// whether there was any.
func (e *Engine) Step() (worked bool, err error) {
	if e.config.ReadOnly {
		return false, nil
	}
	err = e.call(context.Background(), func(context.Context) (err error) {
		if err = e.flushFrozen(); err == nil {
			worked, _, err = e.settleOnce()
		}
		return err
	})
	return worked, err
}

// settleOnce does one piece of work, or says how long until there may be one.
func (e *Engine) settleOnce() (worked bool, wait time.Duration, err error) {
	const poll = 100 * time.Millisecond // for what sends no signal when it ends
	s := &e.settler
	e.sweepOnce.Do(e.sweep)
	e.emptyTrash()

	wait = forever
	idleIn := e.config.IdleAge - time.Duration(sinceStart()-s.lastNewRun.Load())
	var restErr error // for want of space, which a merge may make
	flushAge, full := e.config.FlushAge, e.reserve.short.Load()
	if full {
		flushAge = min(flushAge, poll) // deletes free nothing until they are flushed
	}
	if since := s.unflushedSince.Load(); since != 0 {
		wait, idleIn = flushAge-time.Duration(sinceStart()-since), forever
		if wait <= 0 && e.writer.TryLock() {
			if restErr = e.rest(); !errors.Is(restErr, vfs.ErrNoSpace) {
				return true, 0, restErr
			}
		}
		wait = max(wait, poll/10)
	}
	if idleIn > 0 {
		wait = min(wait, idleIn)
	}
	if !s.merging.TryLock() { // whoever has it wakes us after
		return false, wait, restErr
	}
	defer s.merging.Unlock()
	err = guarded(func() (err error) {
		worked, err = e.mergeOnce(e.life, func(v *tree.Survey) *tree.Job {
			wait = min(wait, e.untilExpiry(v))
			if runs := v.Tree.Runs; s.failure.Load() != nil && len(runs) > 0 {
				// Damage in the base must not keep newer runs from being merged.
				if job := e.config.PlanTier(v.Tree, runs[len(runs)-1].ID); job != nil {
					return job
				}
			}
			if job := e.config.Plan(v, idleIn <= 0 || full); job != nil {
				return job
			}
			return s.planForReads(v.Tree)
		})
		return err
	})
	if count, _ := e.trash.size(); count > 0 {
		wait = min(wait, poll)
	}
	if worked || err != nil {
		return worked, wait, err
	}
	if idleIn <= 0 && (full || e.reserve.held.Load() > 0) {
		_ = e.reviewReserve(0, 0) // to shrink with the store; a refusal is for writers
	}
	return false, wait, restErr
}

// untilExpiry returns how long the settler may sleep before more rows lapse.
func (e *Engine) untilExpiry(v *tree.Survey) time.Duration {
	switch {
	case v.NextExpiry == row.Never:
		return forever
	case e.config.Now != nil: // which may jump at any moment
		return e.config.IdleAge
	}
	return max(time.Duration(min(v.NextExpiry-v.Now, time.Hour.Milliseconds()))*time.Millisecond, e.config.IdleAge)
}

func (s *settler) planForReads(t *tree.Tree) *tree.Job {
	for len(s.samples) > 0 {
		next := <-s.samples
		if job := s.heat.Add(t, next.key, next.wasted); job != nil {
			return job
		}
	}
	return nil
}

// survey measures a tree. It reads the clock only if that matters.
func (e *Engine) survey(t *tree.Tree) *tree.Survey {
	var now int64
	if t.Expiring {
		now = e.now()
	}
	return tree.NewSurvey(t, e.ledger.uses(), now)
}
