package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

// inbox hands what one goroutine receives from a server to any others, one at a time.
type inbox[T any] struct {
	items chan T
	open  context.Context // ends with the reason
	end   context.CancelCauseFunc
	// start says that the server has accepted the call. It may be called again.
	start func()
}

var errStreamEnded = errors.New("client: the server ended the stream")

// subscribe runs receive on a goroutine of its own, and returns once that has called
// start or has failed. It must return once the inbox has ended.
func subscribe[T any](ctx context.Context, p *pool, receive func(*inbox[T]) error) (*inbox[T], error) {
	started := make(chan error, 2)
	in := &inbox[T]{items: make(chan T), start: sync.OnceFunc(func() { started <- nil })}
	in.open, in.end = context.WithCancelCause(ctx)
	go func() {
		defer context.AfterFunc(p.open, func() { in.end(errClosed) })()
		err := cmp.Or(receive(in), errStreamEnded)
		in.end(err)
		started <- err
	}()
	return in, <-started
}

// deliver waits until the item is taken, or the inbox has ended.
func (in *inbox[T]) deliver(item T) {
	if in.open.Err() != nil {
		return // An earlier item may have been dropped, so no later one may be taken.
	}
	select {
	case in.items <- item:
	case <-in.open.Done():
	}
}

func (in *inbox[T]) next(ctx context.Context) (item T, err error) {
	if err := context.Cause(in.open); err != nil {
		return item, err
	}
	select {
	case item = <-in.items:
		return item, nil
	case <-in.open.Done():
		return item, context.Cause(in.open)
	case <-ctx.Done():
		return item, ctx.Err()
	}
}
