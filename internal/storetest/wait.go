package storetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

// Patience bounds a wait for what is sure to happen.
const Patience = time.Minute

// Receive waits for a value, within Patience.
func Receive[T any](t Tester, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatalf("still waiting after %v", Patience)
	}
	return value
}

// Eventually waits until holds is true, within Patience.
func Eventually(t Tester, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > Patience {
			t.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

// InBackground runs work on a goroutine of its own.
func InBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// WantBlocked fails if work that must be waiting ends within a moment.
func WantBlocked(t Tester, what string, done <-chan error) {
	t.Helper()
	select {
	case err := <-done:
		t.Fatalf("%s did not wait, and returned %v", what, err)
	case <-time.After(20 * time.Millisecond):
	}
}

// Together runs workers at the same time, and waits for them.
func Together(t *testing.T, workers int, work func(worker int) error) {
	t.Helper()
	errs := make([]error, workers)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() { errs[worker] = work(worker) })
	}
	running.Wait()
	Must(t, errors.Join(errs...))
}

// KeepDoing has workers repeat their work, at least once, until stop is called
// or the store is closed.
func KeepDoing(t *testing.T, workers int, work func(worker int) error) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			err := work(worker)
			for ; err == nil && !stopped.Load(); err = work(worker) {
				time.Sleep(50 * time.Microsecond) // leaves the others some of a small machine
			}
			if err != nil && !errors.Is(err, drey.ErrClosed) {
				t.Errorf("worker %d: %v", worker, err)
			}
		})
	}
	stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Ended returns a context that is over, with which Next does not wait.
func Ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// Pending returns the changes that a watcher has ready.
func Pending(t Tester, w *drey.Watcher) (changes []drey.Change) {
	t.Helper()
	for ctx := Ended(); ; {
		change, err := w.Next(ctx)
		if err != nil {
			WantError(t, err, context.Canceled)
			return changes
		}
		changes = append(changes, change)
	}
}

// LogLines is a log's destination that hands over each line.
type LogLines chan string

// Write hands over a line, or drops it if there is no room.
func (l LogLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}
