// Package background runs one kind of a store's background work.
//
// Each kind has a Worker of its own, and so a goroutine of its own, so that no
// kind can starve another, and a failure of its own, which only that kind's
// success can clear. The work itself is a Task, which a test may call directly.
package background

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/vfs"
)

// A Task does one bounded piece of work, if there is any. If there is none, it
// says how long until there may be, unless the worker is woken first.
//
// The worker records a task's failure, but only the task can tell when that same
// work has since been done, so it calls Succeeded itself.
type Task func(context.Context) (worked bool, wait time.Duration, err error)

// Forever is the wait of a task that has nothing to do until it is woken.
const Forever = time.Duration(math.MaxInt64)

// A task that fails is tried again after a wait that doubles between these bounds.
const (
	minRetry         = 100 * time.Millisecond
	maxRetry         = time.Minute
	maxShortageRetry = time.Second // since nothing tells when a shortage has passed
)

// Worker repeats a task, and remembers its failure. It is safe for concurrent use.
type Worker struct {
	name   string
	log    *slog.Logger
	wakeup chan struct{}
	// failure is the last error, until Succeeded. unreported is the same, until
	// a writer has been told.
	failure, unreported atomic.Pointer[error]
}

// NewWorker returns a worker whose errors say "in a background" and then name.
func NewWorker(name string, log *slog.Logger) *Worker {
	return &Worker{name: name, log: log, wakeup: make(chan struct{}, 1)}
}

// Wake makes Run call its task soon. It never blocks.
func (w *Worker) Wake() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

// Run calls task until ctx ends. It begins with a wait, so that a process that
// only reads, briefly, starts nothing.
func (w *Worker) Run(ctx context.Context, wait time.Duration, task Task) {
	sleep(ctx, wait, w.wakeup)
	for retry := minRetry; ctx.Err() == nil; {
		worked, wait, err := task(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			w.Failed(err)
			w.awaitRetry(ctx, retry, err)
			retry = min(2*retry, maxRetry)
		case worked:
			retry = minRetry
		default:
			retry = minRetry
			sleep(ctx, wait, w.wakeup)
		}
	}
}

// awaitRetry waits after a failure. If something had run out, any change may
// have brought it back, so a wake ends the wait early.
func (w *Worker) awaitRetry(ctx context.Context, wait time.Duration, err error) {
	if errors.Is(err, vfs.ErrShortage) {
		wait = min(wait, maxShortageRetry)
	}
	sleep(ctx, minRetry, nil)
	if vfs.IsTransient(err) {
		sleep(ctx, wait-minRetry, w.wakeup)
	} else {
		sleep(ctx, wait-minRetry, nil)
	}
}

func sleep(ctx context.Context, d time.Duration, wakeup <-chan struct{}) {
	var timeout <-chan time.Time
	if d != Forever {
		timer := time.NewTimer(d)
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-ctx.Done():
	case <-wakeup:
	case <-timeout:
	}
}

// Failed logs and records a failure of this kind of work.
func (w *Worker) Failed(err error) {
	err = fmt.Errorf("%w (in a background %s)", err, w.name)
	w.log.Error("drey: background work failed", slog.Any("error", err))
	w.failure.Store(&err)
	// A writer meets a transient failure by itself, for just as long as it lasts.
	if !vfs.IsTransient(err) {
		w.unreported.Store(&err)
	}
}

// Succeeded records that the work which failed has since been done.
func (w *Worker) Succeeded() {
	w.failure.Store(nil)
	w.unreported.Store(nil)
}

// Err returns the failure that stands, or nil.
func (w *Worker) Err() error {
	if err := w.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// TakeUnreported returns the failure once, for a writer to be told of.
func (w *Worker) TakeUnreported() error {
	if err := w.unreported.Load(); err != nil && w.unreported.CompareAndSwap(err, nil) {
		return *err
	}
	return nil
}
