package merge

import (
	"context"
	"errors"
	"time"

	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// Compact merges everything into one run, and reclaims the garbage. If ctx ends
// first, the work so far is kept.
func (s *Scheduler) Compact(ctx context.Context) error { return s.compactAlone(ctx, false) }

// Convert is Compact, and also brings every file to the present format and setting
// for compression. That may take more space than it frees.
func (s *Scheduler) Convert(ctx context.Context) error { return s.compactAlone(ctx, true) }

func (s *Scheduler) compactAlone(ctx context.Context, convert bool) error {
	s.mu.Lock()
	defer s.Worker.Wake()
	defer s.mu.Unlock()
	defer s.Throttle.set(0)
	defer s.set.Collect()
	err := s.compact(ctx, convert)
	if errors.Is(err, vfs.ErrNoSpace) {
		err = s.compact(ctx, convert) // that failure has released the reserve
	}
	for errors.Is(err, vfs.ErrNoSpace) && s.awaitReaders() {
		err = s.compact(ctx, convert)
	}
	if err == nil {
		s.failed = nil
		s.Worker.Succeeded()
	}
	return err
}

// awaitReaders waits a moment for transactions to let go of obsolete files, and
// reports whether any did.
func (s *Scheduler) awaitReaders() bool {
	const naps, nap = 20, 10 * time.Millisecond
	before, _ := s.set.Obsolete()
	for i := 0; i < naps && before > 0; i++ {
		time.Sleep(nap)
		s.set.Collect()
		if after, _ := s.set.Obsolete(); after < before {
			return true
		}
	}
	return false
}

// compact makes two passes: the first shows which values are dead, and the second
// moves the others. It makes more if the disk has room for only some at a time.
func (s *Scheduler) compact(ctx context.Context, convert bool) error {
	for pass := 1; ; pass++ {
		partial, err := s.mergeEverything(ctx, convert)
		if err != nil || pass >= 2 && !partial {
			return err
		}
	}
}

func (s *Scheduler) mergeEverything(ctx context.Context, convert bool) (partial bool, err error) {
	s.jobs = nil
	planned := false
	plan := func(v *tree.Survey) *tree.Job {
		job := v.PlanEverything(convert)
		planned, partial = true, job != nil && job.Partial
		return job
	}
	// The background retries only its own failures, not so large a job.
	failed := s.failed
	defer func() { s.jobs, s.failed = nil, failed }()
	for err == nil && (!planned || len(s.jobs) > 0) {
		err = ctx.Err()
		if err == nil {
			_, err = s.step(ctx, plan)
		}
	}
	return partial, err
}

// Exclude runs work while no merge does, so that none changes a run or takes the
// space that it needs.
func (s *Scheduler) Exclude(work func() error) error {
	s.mu.Lock()
	defer s.Worker.Wake()
	defer s.mu.Unlock()
	s.set.Collect()
	return work()
}

// BeforeClose does the merges that take a moment, and one step of a longer one if
// merging is behind. A store that is only ever open for one write at a time would
// else never be merged at all.
func (s *Scheduler) BeforeClose() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = nil
	sizes, long := &s.config.Sizes, false
	cheapBytes := sizes.MemtableBytes / 4
	plan := func(v *tree.Survey) *tree.Job {
		job := sizes.Plan(v, false)
		if job == nil || job.Bytes <= cheapBytes {
			return job
		}
		if sizes.Pressure(v) > 0 {
			long = true
			return job
		}
		if job := sizes.PlanTier(v.Tree, 0); job != nil && job.Bytes <= cheapBytes {
			return job
		}
		return nil
	}
	for {
		worked, err := s.step(context.Background(), plan)
		if err != nil || !worked || long {
			return err
		}
	}
}
