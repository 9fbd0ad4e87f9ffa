package service

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
)

// A reading is what a call does with its snapshot.
type reading interface {
	// mayBeOverdue reports whether read may show a key that has lapsed by now. It
	// leaves failures for read to meet.
	mayBeOverdue(tx drey.Tx, now time.Time) bool
	read(drey.Tx) error
}

var errOverdue = errors.New("the snapshot holds a key whose time has come")

// view runs a read once, on a snapshot in which none of its keys is overdue.
func (s *store) view(ctx context.Context, stale bool, r reading) error {
	now, err := s.backend.CatchUp(ctx, stale)
	if err == nil {
		err = s.viewAt(now, r)
	}
	if errors.Is(err, errOverdue) {
		err = s.backend.AwaitExpiry(ctx)
		if err == nil {
			err = s.viewAt(time.Time{}, r)
		}
	}
	return fault.Status(err)
}

// viewAt returns errOverdue in place of running the read if one of its keys may
// have lapsed by now. With the zero time, it looks at none.
func (s *store) viewAt(now time.Time, r reading) error {
	return s.backend.View(func(tx drey.Tx) error {
		if !now.IsZero() && r.mayBeOverdue(tx, now) {
			return errOverdue
		}
		return r.read(tx)
	})
}

func isOverdue(bucket drey.Bucket, key []byte, now time.Time) bool {
	expiry, err := bucket.Expiry(key)
	return err == nil && !expiry.IsZero() && !expiry.After(now)
}

// bucketReading is a read of one bucket, which must exist.
type bucketReading struct {
	path [][]byte
	// keys yields the keys that run would show. It is nil if their expiry does not matter.
	keys func(drey.Bucket) iter.Seq[[]byte]
	run  func(drey.Bucket) error
}

// maxCheckedKeys bounds the work before a scan's first row. A longer scan is
// taken to hold an overdue key.
const maxCheckedKeys = 10_000

func (r bucketReading) mayBeOverdue(tx drey.Tx, now time.Time) bool {
	bucket, err := data.Find(tx, r.path)
	if err != nil || r.keys == nil {
		return false
	}
	checked := 0
	for key := range r.keys(bucket) {
		checked++
		if checked > maxCheckedKeys || isOverdue(bucket, key, now) {
			return true
		}
	}
	return false
}

func (r bucketReading) read(tx drey.Tx) error {
	bucket, err := data.Find(tx, r.path)
	if err != nil {
		return err
	}
	return r.run(bucket)
}
