package engine

import (
	"context"
	"log/slog"

	"github.com/dreydb/drey/internal/tree"
)

// mergeOnce does one step of merging, with the merging lock held, and reports
// whether it did anything. With no job under way it asks plan for one.
//
// It pins no view: only it drops tables, so those that it reads stay.
func (e *Engine) mergeOnce(ctx context.Context, plan func(*tree.Survey) *tree.Job) (worked bool, err error) {
	s := &e.settler
	v := e.survey(e.views.latest.Load().tree())
	s.delayPerMiB.Store(int64(delayPerMiB(e.config.Pressure(v))))
	if tidied, err := e.tidy(); tidied || err != nil {
		return tidied, err
	}

	var job *tree.Job
	resumed := len(s.jobs) > 0
	if resumed {
		// A long job gives way to short ones, or runs would pile up above it.
		job = e.config.PlanTier(v.Tree, s.jobs[len(s.jobs)-1].Newest)
	} else {
		v.FreeBytes = e.freeBytes() + e.reserve.held.Load()
		if job = plan(v); job == nil {
			return false, nil
		}
	}
	if job != nil {
		s.jobs = append(s.jobs, job)
		e.log(slog.LevelDebug, "merging", slog.String("reason", job.Reason), slog.Int64("bytes", job.Bytes))
	}
	job = s.jobs[len(s.jobs)-1]
	wrote, err := e.mergeStep(ctx, v, job)
	if err != nil {
		s.jobs = nil
	} else if !wrote || job.Done() {
		s.jobs = s.jobs[:len(s.jobs)-1]
		s.heat.Retain(e.views.latest.Load().tree())
	}
	// A new job that finds nothing to do would be planned again at once.
	return wrote || resumed, err
}

// tidy makes the changes that need no rewriting.
func (e *Engine) tidy() (tidied bool, err error) {
	change := func(t *tree.Tree) (*tree.Tree, error) {
		// Behind a job lie emptied runs, which a table would only keep alive.
		if t = t.DropCovered(); len(e.settler.jobs) == 0 {
			t = e.config.Sink(t)
		}
		return t, nil
	}
	current := e.views.latest.Load().tree()
	if changed, _ := change(current); changed == current && !e.ledger.hasUnused() {
		return false, nil
	}
	return true, e.apply(edit{change: change})
}

func (e *Engine) mergeStep(ctx context.Context, v *tree.Survey, job *tree.Job) (wrote bool, err error) {
	out, err := e.trees().Step(ctx, v.Tree, job, v.Now, nil)
	if out == nil {
		return false, e.check(err)
	}
	err = e.applyOutput(out, edit{change: func(t *tree.Tree) (*tree.Tree, error) { return t.Replace(job, out) }})
	if err != nil {
		return false, err
	}
	job.Span.Start = out.Span.End
	e.counters.merges.Add(1)
	return true, nil
}

// mergeBeforeClose does the merges that take a moment, and one step of a longer
// one if merging is behind. A store that is only ever open for one write at a
// time would else never be merged at all.
func (e *Engine) mergeBeforeClose() error {
	s := &e.settler
	s.merging.Lock()
	defer s.merging.Unlock()
	s.jobs = nil
	for worked, long := true, false; worked && !long; {
		var err error
		worked, err = e.mergeOnce(context.Background(), func(v *tree.Survey) *tree.Job {
			cheap := e.config.MemtableBytes / 4
			job := e.config.Plan(v, false)
			if job == nil || job.Bytes <= cheap {
				return job
			}
			if long = e.config.Pressure(v) > 0; long {
				return job
			}
			if job = e.config.PlanTier(v.Tree, 0); job == nil || job.Bytes > cheap {
				return nil
			}
			return job
		})
		if err != nil {
			return err
		}
	}
	return nil
}
