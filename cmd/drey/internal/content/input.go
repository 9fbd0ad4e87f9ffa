package content

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// SmallBytes is the size from which a value is staged. That takes a file and a sync,
// which are not worth it for less.
const SmallBytes = 8 << 20

// A SourceError is a failure of what a value was read from, and not of the store.
type SourceError struct{ Err error }

func (e SourceError) Error() string { return e.Err.Error() }
func (e SourceError) Unwrap() error { return e.Err }

// Input is a value on its way in.
type Input struct {
	// Head is all of a small value, and the start of one that is yet to be staged.
	Head []byte
	Size int64

	rest   io.Reader // or nil
	staged *drey.Staged
}

// Small returns a value that is in memory.
func Small(data []byte) Input { return Input{Head: data, Size: int64(len(data))} }

// Begin reads all of a small value, and the start of any other, so it needs no store.
// It reuses buf, which may be nil, and of which nothing may be used after a failure.
func Begin(ctx context.Context, from io.Reader, buf []byte) (Input, error) {
	head := bytes.NewBuffer(buf[:0])
	_, err := cli.Await(ctx, func() (int64, error) { return head.ReadFrom(io.LimitReader(from, SmallBytes)) })
	switch {
	case ctx.Err() != nil:
		return Input{}, ctx.Err()
	case err != nil:
		return Input{}, SourceError{err}
	}
	in := Small(head.Bytes())
	if in.Size == SmallBytes {
		in.rest = from
	}
	return in, nil
}

// Finish stages a value of which Begin has read only the start. It works inside a
// transaction too.
func (in *Input) Finish(ctx context.Context, db *drey.DB) (err error) {
	if in.rest != nil {
		*in, err = Stage(ctx, db, io.MultiReader(bytes.NewReader(in.Head), in.rest))
	}
	return err
}

// Stage returns all that from gives as a staged value.
func Stage(ctx context.Context, db *drey.DB, from io.Reader) (Input, error) {
	counted := &source{from: from}
	staged, err := db.Stage(ctx, counted)
	if failure, ok := errors.AsType[SourceError](err); ok {
		return Input{}, failure
	} else if err != nil {
		return Input{}, err
	}
	return Input{Size: counted.bytes, staged: staged}, nil
}

// source counts the bytes of a reader, and marks its failures.
type source struct {
	from  io.Reader
	bytes int64
}

func (s *source) Read(data []byte) (int, error) {
	n, err := s.from.Read(data)
	s.bytes += int64(n)
	if err != nil && err != io.EOF { // A reader that wraps io.EOF has failed.
		err = SourceError{err}
	}
	return n, err
}

// Put sets key to the value, which must be finished. With a ttl above zero it lapses
// so long after started, which is when the transaction began.
func (in Input) Put(bucket drey.Bucket, key []byte, started time.Time, ttl time.Duration) error {
	switch {
	case in.staged == nil && ttl > 0:
		return bucket.PutTTL(key, in.Head, ttl)
	case in.staged == nil:
		return bucket.Put(key, in.Head)
	}
	if err := bucket.PutStaged(key, in.staged); err != nil || ttl <= 0 {
		return err
	}
	return bucket.Expire(key, started.Add(ttl))
}

// Discard gives back the room of a value that has not been put.
func (in Input) Discard() { in.staged.Discard() }
