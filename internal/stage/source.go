package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dreydb/drey/internal/fault"
)

// patience is how long a Read that is under way may take once its context has ended.
// A reader that is not blocked is so never in use after Stage has returned.
const patience = 100 * time.Millisecond

var errReaderExited = errors.New("its goroutine was ended")

// A source is the user's reader. That may block for ever, and neither a cancelled
// context nor Close is to wait for it, so it is called on another goroutine.
type source struct {
	from  io.Reader
	total int64 // bytes read
	ended bool
}

// An outcome is how an attempt to fill a buffer went.
type outcome struct {
	n   int
	err error
	// repeatPanic is set if the reader panicked.
	repeatPanic func()
}

// read fills buf, unless the source ends first. After a failure it must not be called
// again, and buf may still be written to.
func (s *source) read(ctx context.Context, buf []byte) ([]byte, error) {
	if s.ended {
		return nil, nil
	}
	done := make(chan outcome, 1)
	go fill(ctx, s.from, buf, done)
	got := await(ctx, done)
	switch {
	case got.repeatPanic != nil:
		got.repeatPanic()
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case got.err == io.EOF: //nolint:errorlint // A reader that wraps io.EOF has failed, as for io.Copy.
		s.ended = true
	case got.err != nil:
		return nil, fmt.Errorf("drey: reading the value to stage: %w", got.err)
	}
	s.total += int64(got.n)
	return buf[:got.n], nil
}

// await returns the outcome, or none if ctx has ended and it does not come.
func await(ctx context.Context, done <-chan outcome) (got outcome) {
	select {
	case got = <-done:
	case <-ctx.Done():
		select {
		case got = <-done:
		case <-time.After(patience):
		}
	}
	return got
}

// fill is not io.ReadFull, which gives the same error for a reader that has ended and
// for one that says that it was cut short.
func fill(ctx context.Context, from io.Reader, buf []byte, done chan<- outcome) {
	const maxEmptyReads = 100
	got := outcome{err: errReaderExited}
	defer func() {
		if recovered := recover(); recovered != nil {
			got.repeatPanic = func() { panic(recovered) }
		}
		done <- got
	}()
	got.err = fault.Guard(func() error { // the reader may have lent bytes
		for empty := 0; got.n < len(buf) && ctx.Err() == nil; empty++ {
			n, err := from.Read(buf[got.n:])
			got.n += n
			switch {
			case err != nil:
				return err
			case n > 0:
				empty = 0
			case empty == maxEmptyReads:
				return io.ErrNoProgress
			}
		}
		return nil
	})
}
