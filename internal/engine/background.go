package engine

import (
	"context"
	"errors"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/vfs"
)

// A task is one kind of background work, and the worker that repeats it.
type task struct {
	worker *background.Worker
	do     background.Task
	// reported is set if its failure is for Stats and for the next writer.
	reported bool
}

// backgroundTasks lists every kind of background work, in the order that Step
// prefers them. To add a kind, give it a package with a background.Task, as
// package merge has, make that in assemble, and list it here.
//
// Every edit of the set of files wakes every task, so one that is due only now and
// then keeps its own time. A task that changes what readers see must commit a
// transaction. One that only rearranges tables belongs in the policy of merges.
func (e *Engine) backgroundTasks() []task {
	return []task{
		{worker: background.NewWorker("cleanup", e.log), do: e.cleanUp},
		{worker: background.NewWorker("watchdog", e.log), do: e.watchdog},
		{worker: e.history.Worker, do: e.keepHistory, reported: true},
		{worker: e.flusher.worker, do: e.flusher.step, reported: true},
		{worker: e.merges.Worker, do: e.merges.Step, reported: true},
	}
}

// startBackground gives each task a goroutine.
func (e *Engine) startBackground() {
	for _, t := range e.tasks {
		e.life.work.Go(func() { t.worker.Run(e.life.ctx, e.config.IdleAge, e.guarded(t.do)) })
	}
}

// guarded makes a task's faults errors, and ends its work if the store stops writing.
func (e *Engine) guarded(do background.Task) background.Task {
	return func(ctx context.Context) (worked bool, wait time.Duration, err error) {
		if e.files.Dir.Stopped() != nil {
			return false, background.Forever, nil
		}
		err = fault.Guard(func() (err error) {
			worked, wait, err = do(ctx)
			return err
		})
		return worked, wait, err
	}
}

func (e *Engine) wakeBackground() {
	for _, t := range e.tasks {
		t.worker.Wake()
	}
}

// Step does one piece of background work for a Manual engine, and reports
// whether there was any.
func (e *Engine) Step() (worked bool, err error) {
	if e.config.ReadOnly {
		return false, nil
	}
	err = e.life.call(context.Background(), func(ctx context.Context) error {
		failure := e.files.Dir.Stopped()
		for _, t := range e.tasks {
			var err error
			worked, _, err = e.guarded(t.do)(ctx)
			switch {
			case errors.Is(err, vfs.ErrNoSpace):
				failure = err // a later task may yet work, and so make room
			case worked || err != nil:
				return err
			}
		}
		return failure
	})
	return worked, err
}

// cleanUp removes the files that a crash left, and those that have become obsolete.
func (e *Engine) cleanUp(context.Context) (worked bool, wait time.Duration, err error) {
	const poll = 100 * time.Millisecond // the end of a transaction wakes nobody
	if err := e.files.Prepare(); err != nil {
		return false, 0, err
	}
	e.files.Collect()
	if waiting, _ := e.files.Obsolete(); waiting > 0 || e.files.Dir.HasLeftovers() {
		return false, poll, nil
	}
	return false, background.Forever, nil
}

// watchdog keeps two promises to a store that is being written, however busy
// or stuck its flushes and its writers are: commits that skipped their sync get
// one in time, and commits are refused soon after the store's files have gone.
func (e *Engine) watchdog(context.Context) (worked bool, wait time.Duration, err error) {
	if v := e.files.Current(); len(v.Logs) == 0 && len(v.Carried) == 0 {
		return false, background.Forever, nil
	}
	untilSync := e.flusher.unflushed.Until(e.config.FlushAge)
	if untilSync <= 0 {
		untilSync = background.Forever
		_ = e.journal.WaitDurable(e.views.Last()) // the journal keeps a failure, and tells the flusher
	}
	if e.lastVerified.Until(e.config.VerifyEvery) <= 0 {
		e.lastVerified.Set()
		if e.files.Verify() != nil {
			e.flusher.hurry() // if only the log is gone, a flush saves its commits
			e.wakeBackground()
		}
	}
	return false, min(untilSync, e.lastVerified.Until(e.config.VerifyEvery)), nil
}
