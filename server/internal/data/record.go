package data

import (
	"errors"
	"time"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Recorder keeps what a [Writer] does.
type Recorder interface {
	// Record is given each change, and may keep its bytes until the request is done.
	Record(path [][]byte, change *dreyv1.Change) error
	// ChangeExpiry is told when a key's expiry has changed. The zero time is none.
	ChangeExpiry(path [][]byte, key []byte, from, to time.Time) error
}

// record records a change to a bucket as a whole, or to a range of it.
func (w Writer) record(path [][]byte, kind dreyv1.Change_Kind, keys *dreyv1.Range) error {
	if w.Recorder == nil {
		return nil
	}
	return w.Recorder.Record(path, &dreyv1.Change{Kind: kind, Range: keys})
}

// changeKey calls change, which puts a key and returns its value or else deletes it, and
// records that.
func (w Writer) changeKey(path [][]byte, bucket drey.Bucket, key []byte, change func() (value []byte, err error)) error {
	if w.Recorder == nil {
		_, err := change()
		return err
	}
	before, err := bucket.Expiry(key)
	if err != nil && !errors.Is(err, drey.ErrNotFound) {
		return err
	}
	value, err := change()
	if err != nil {
		return err
	}
	after, err := bucket.Expiry(key)
	recorded := &dreyv1.Change{Kind: dreyv1.Change_KIND_KEY_PUT, Key: key, Value: value, Expiry: Timestamp(after)}
	if errors.Is(err, drey.ErrNotFound) {
		recorded.Kind = dreyv1.Change_KIND_KEY_DELETED
	} else if err != nil {
		return err
	}
	if !before.Equal(after) {
		if err := w.Recorder.ChangeExpiry(path, key, before, after); err != nil {
			return err
		}
	}
	return w.Recorder.Record(path, recorded)
}
