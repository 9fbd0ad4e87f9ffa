// Package merge decides when the store's runs are merged, and carries that out.
// Package tree says how, and which merge is worth its cost.
//
// Merges go a bounded step at a time, under one lock, on the goroutine of
// whoever asks: the background worker, Compact or Close. Since nothing else
// changes an existing run, merges cannot race and need pin nothing.
package merge

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// Config is what a scheduler needs to know of the store, besides its files.
type Config struct {
	Sizes tree.Sizes
	// IdleAge is how long after its last new run the store counts as idle.
	IdleAge time.Duration
	// Unflushed reports whether commits wait for a flush, so that it is not idle.
	Unflushed func() bool
	// Now reads the clock for expiry, in Unix milliseconds. ClockJumps is set if
	// that is the user's own, which may move at any moment.
	Now        func() int64
	ClockJumps bool
	Log        *slog.Logger
}

// Scheduler merges the runs of one open store. It is safe for concurrent use.
type Scheduler struct {
	// Worker is for running Step, and has the failure of background merges.
	Worker   *background.Worker
	Throttle Throttle

	config                Config
	set                   *version.Set
	reserve               *space.Reserve
	samples               chan readSample
	lastNewRun, lastWaste background.Moment
	steps                 atomic.Int64

	mu sync.Mutex // held for each step, and for all of Compact
	// jobs is the merge under way, then one among newer runs that it has given
	// way to, and so on.
	jobs []*tree.Job
	// failed is the last job that failed. The worker's failure stands until that
	// job's work is done, whatever else succeeds meanwhile.
	failed   *tree.Job
	readCost tree.ReadCost
}

// A readSample is time that reads wasted near a key.
type readSample struct {
	key    []byte
	wasted time.Duration
}

// New returns the scheduler of a set. It starts nothing.
func New(set *version.Set, reserve *space.Reserve, config Config) *Scheduler {
	s := &Scheduler{
		Worker: background.NewWorker("merge", config.Log),
		config: config, set: set, reserve: reserve, samples: make(chan readSample, 64),
	}
	s.lastNewRun.Set()
	return s
}

// Steps returns how many steps have written something.
func (s *Scheduler) Steps() int64 { return s.steps.Load() }

// NoteNewRun records that the store is not idle.
func (s *Scheduler) NoteNewRun() { s.lastNewRun.Set() }

// NoteWaste records time that reads near a key spent on extra runs and dead rows.
// It never blocks.
func (s *Scheduler) NoteWaste(key []byte, wasted time.Duration) {
	s.lastWaste.Set()
	if len(s.samples) < cap(s.samples) {
		select {
		case s.samples <- readSample{bytes.Clone(key), wasted}:
			s.Worker.Wake()
		default:
		}
	}
}

// Step is the background.Task of merging.
func (s *Scheduler) Step(ctx context.Context) (worked bool, wait time.Duration, err error) {
	if !s.set.Prepared() || !s.mu.TryLock() {
		return false, background.Forever, nil // the worker is woken when either changes
	}
	defer s.mu.Unlock()
	wait = background.Forever
	if !s.config.Unflushed() {
		wait = s.lastNewRun.Until(s.config.IdleAge)
	}
	idle := wait <= 0
	if idle {
		wait = background.Forever
	}
	worked, err = s.step(ctx, func(v *tree.Survey) *tree.Job {
		wait = min(wait, s.untilExpiry(v))
		return s.plan(v, idle || s.reserve.Full())
	})
	if err == nil && s.failed == nil {
		s.Worker.Succeeded()
	}
	if err != nil || !worked {
		s.Throttle.set(0) // waiting would help nobody
	}
	if err == nil && !worked && idle {
		s.reserve.Refit()
	}
	return worked, wait, err
}

// plan returns the next background job, or nil.
func (s *Scheduler) plan(v *tree.Survey, idle bool) *tree.Job {
	sizes := &s.config.Sizes
	if runs := v.Tree.Runs; s.failed != nil && len(runs) > 0 {
		// Damage in the base must not keep newer runs from being merged.
		if job := sizes.PlanTier(v.Tree, runs[len(runs)-1].ID); job != nil {
			return job
		}
	}
	if job := sizes.Plan(v, idle); job != nil {
		return job
	}
	for len(s.samples) > 0 {
		sample := <-s.samples
		if job := s.readCost.Add(v, sample.key, sample.wasted); job != nil {
			return job
		}
	}
	return s.failed
}

// untilExpiry returns how long the worker may sleep before more rows lapse.
func (s *Scheduler) untilExpiry(v *tree.Survey) time.Duration {
	switch {
	case v.NextExpiry == row.Never:
		return background.Forever
	case s.config.ClockJumps:
		return s.config.IdleAge
	}
	milliseconds := min(v.NextExpiry-v.Now, time.Hour.Milliseconds())
	return max(time.Duration(milliseconds)*time.Millisecond, s.config.IdleAge)
}

// Survey measures the store. It reads the clock only if that matters.
func (s *Scheduler) Survey() *tree.Survey {
	var now int64
	if s.set.Current().Tables.Expiring {
		now = s.config.Now()
	}
	return s.set.Survey(now)
}

// step does one step of merging, and reports whether it did anything. With no job
// under way it asks plan for one. The caller holds the lock.
func (s *Scheduler) step(ctx context.Context, plan func(*tree.Survey) *tree.Job) (worked bool, err error) {
	s.set.Collect() // the step may need the space
	v := s.Survey()
	s.warmTables(v.Tree)
	pressure := s.config.Sizes.Pressure(v)
	s.Throttle.set(pressure)
	if moved, err := s.moveTables(v.Tree); moved {
		return true, s.reserve.ReleaseIfFull(err)
	}
	resumed := len(s.jobs) > 0
	job := s.nextJob(v, plan)
	if job == nil {
		return false, nil
	}
	job.Urgent = job.Urgent || pressure > 0
	var wrote bool
	err = fault.Guard(func() (err error) {
		wrote, err = s.advance(ctx, v, job)
		return err
	})
	switch {
	case err != nil:
		s.jobs = nil
		if ctx.Err() == nil {
			s.failed = job
		}
		return false, s.reserve.ReleaseIfFull(err)
	case !wrote || job.Done():
		s.finish(job)
	}
	// A new job that finds nothing to do would be planned again at once.
	return wrote || resumed, nil
}

// warmTables spares busy readers the first touches of new tables. Where tables come
// and go quickly, those would be a quarter of their time.
func (s *Scheduler) warmTables(t *tree.Tree) {
	const lately = 250 * time.Millisecond
	if !s.lastWaste.IsSet() || s.lastWaste.Until(lately) <= 0 {
		return
	}
	_ = fault.Guard(func() error {
		for slice := range t.Slices() {
			slice.Table.Warm()
		}
		return nil
	})
}

// moveTables makes the changes that need no rewriting, if there are any.
func (s *Scheduler) moveTables(t *tree.Tree) (moved bool, err error) {
	next := t.DropCovered()
	// Behind a job lie emptied runs, which a table would only keep alive.
	if len(s.jobs) == 0 {
		next = s.config.Sizes.MoveDown(next)
	}
	if next == t && !s.set.Stale() {
		return false, nil
	}
	return true, s.set.Apply(version.Edit{Moved: &version.Move{From: t, To: next}})
}

func (s *Scheduler) nextJob(v *tree.Survey, plan func(*tree.Survey) *tree.Job) *tree.Job {
	var job *tree.Job
	if len(s.jobs) > 0 {
		// A long job gives way to short ones, or runs would pile up above it.
		job = s.config.Sizes.PlanTier(v.Tree, s.jobs[len(s.jobs)-1].Newest)
	} else {
		v.FreeBytes, v.DiskFull = s.reserve.Room(), s.reserve.Full()
		job = plan(v)
	}
	if job != nil {
		s.jobs = append(s.jobs, job)
		s.config.Log.Debug("drey: merging", slog.String("reason", job.Reason), slog.Int64("bytes", job.Bytes))
	}
	if len(s.jobs) == 0 {
		return nil
	}
	return s.jobs[len(s.jobs)-1]
}

// advance writes and installs a job's next step, if it needs one.
func (s *Scheduler) advance(ctx context.Context, v *tree.Survey, job *tree.Job) (wrote bool, err error) {
	job.Copies.KeepLive(v.Values)
	step, err := s.reserve.TreeConfig().Step(ctx, v.Tree, job, v.Now, nil)
	if step == nil {
		return false, err
	}
	if err := s.reserve.CheckFloor(); err != nil {
		step.Discard(s.set.Dir)
		return false, err
	}
	if err := s.set.Apply(version.Edit{Merged: step, NewValues: step.Values}); err != nil {
		return false, err
	}
	job.Span.Start, job.Copies = step.Span.End, job.Copies.With(step.Copies)
	s.steps.Add(1)
	return true, nil
}

func (s *Scheduler) finish(job *tree.Job) {
	s.jobs = s.jobs[:len(s.jobs)-1]
	s.readCost.Retain(s.set.Current().Tree())
	if job == s.failed {
		s.failed = nil
	}
}
