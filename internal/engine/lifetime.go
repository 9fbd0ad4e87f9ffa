package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/fault"
)

// lifetime lets Close refuse new work, end the long work, and wait for the rest.
// Transactions are not counted here, but by their slots.
type lifetime struct {
	closing atomic.Bool
	// ctx ends when Close begins.
	ctx    context.Context
	cancel context.CancelFunc

	// mu makes sure that nothing is added to work once closing is set.
	mu    sync.Mutex
	work  sync.WaitGroup
	close sync.Once
}

// enter registers work that Close must wait for. The caller ends it with work.Done.
func (l *lifetime) enter() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing.Load() {
		return ErrClosed
	}
	l.work.Add(1)
	return nil
}

// end refuses new work, and tells that under way to stop.
func (l *lifetime) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing.Store(true)
	l.cancel()
}

// call runs a long operation that ends early if ctx does or the store closes.
func (l *lifetime) call(ctx context.Context, operation func(context.Context) error) error {
	if err := l.enter(); err != nil {
		return err
	}
	defer l.work.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	err := fault.Guard(func() error { return operation(inner) })
	if errors.Is(err, context.Canceled) && !errors.Is(ctx.Err(), context.Canceled) {
		return ErrClosed
	}
	return err
}
