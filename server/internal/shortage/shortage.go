// Package shortage tells a passing lack of descriptors or memory from a failure,
// and waits for it to pass.
package shortage

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"
)

// patience is how long a shortage may last before it counts as a failure. A leader
// that waits holds up its cluster, which would go on without it if it stopped.
const patience = time.Minute

// Is reports whether err comes from a shortage.
func Is(err error) bool {
	return err != nil && slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// Retry calls attempt again while it meets a shortage, for up to a minute or until
// ctx ends, and returns its last error.
func Retry(ctx context.Context, attempt func() error) error {
	err := attempt()
	if !Is(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for wait := 5 * time.Millisecond; Is(err); wait = min(2*wait, 250*time.Millisecond) {
		select {
		case <-time.After(wait):
			err = attempt()
		case <-ctx.Done():
			return err
		}
	}
	return err
}

// RetryValue is [Retry] for an attempt with a result.
func RetryValue[T any](ctx context.Context, attempt func() (T, error)) (value T, err error) {
	err = Retry(ctx, func() (err error) {
		value, err = attempt()
		return err
	})
	return value, err
}

// Listener returns l with an Accept that waits out any shortage, however long.
// The servers of gRPC and HTTP would stop at a lack of memory.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	for {
		// Closing the listener ends this, since the next attempt then fails otherwise.
		conn, err := RetryValue(context.Background(), l.Listener.Accept)
		if !Is(err) {
			return conn, err
		}
	}
}
