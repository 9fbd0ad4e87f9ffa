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

// reading is a read of one bucket.
type reading struct {
	path  [][]byte
	stale bool
	// keys yields the keys that run would show.
	keys func(drey.Bucket) iter.Seq[[]byte]
	run  func(drey.Bucket) error
}

var errOverdue = errors.New("the snapshot holds a key whose time has come")

// view runs a read once, on a snapshot in which none of its keys is overdue.
func (s *store) view(ctx context.Context, r reading) error {
	now, err := s.backend.CatchUp(ctx, r.stale)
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
		bucket, err := data.Find(tx, r.path)
		if err != nil {
			return err
		}
		if !now.IsZero() && mayBeOverdue(bucket, r.keys(bucket), now) {
			return errOverdue
		}
		return r.run(bucket)
	})
}

// maxCheckedKeys bounds the work before a scan's first row. A longer scan is
// taken to hold an overdue key.
const maxCheckedKeys = 10_000

func mayBeOverdue(bucket drey.Bucket, keys iter.Seq[[]byte], now time.Time) bool {
	checked := 0
	for key := range keys {
		checked++
		expiry, err := bucket.Expiry(key) // The read itself reports any failure.
		if checked > maxCheckedKeys || err == nil && !expiry.IsZero() && !expiry.After(now) {
			return true
		}
	}
	return false
}
