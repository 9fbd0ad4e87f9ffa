package drey

import (
	"context"
	"time"

	"github.com/dreydb/drey/internal/watch"
)

// ChangeKind is what a commit did.
type ChangeKind int

// The kinds of change.
const (
	KeyPut ChangeKind = iota + 1
	KeyDeleted
	RangeDeleted
	BucketDeleted // with all that was in it; for a Watcher, also moved away

	// Only a [Feed] reports these.

	KeyExpired // it has lapsed, and the store has deleted it
	BucketCreated
	BucketMoved // with all that is in it
	SequenceSet
)

// Change is one thing that a commit did. The caller owns its bytes.
type Change struct {
	Kind       ChangeKind
	Key, Value []byte
	Expiry     time.Time // of KeyPut; zero if it has none
	Range      Range     // of RangeDeleted, within the watched range
	Last       bool      // the last change of its commit
}

// Watcher reports the changes to a range of keys. It is safe for concurrent use.
type Watcher struct {
	changes *watch.Watcher
}

// Watch follows the keys in r, in the bucket at the given path and not in its
// children. The bucket need not exist yet. The watcher sees every commit after
// Watch returns, in order, each once it is durable. A commit that skips its
// sync is reported at once.
//
// A key that lapses is not reported. A bucket that is moved to the path reports
// each of its keys as put. A commit of many megabytes is reported by its net
// effect, in key order, where neighbouring deletes may come as one range.
//
// A watcher never makes a writer wait: once its backlog passes a sixteenth of
// [Options.Memory], it ends with [ErrLagged]. A commit of any size fits, since
// a large one is read from the store's files as Next asks for it. If Next is then
// not called for ten seconds, all that is left of it counts as backlog, so the
// watcher may end before the commit's last change.
func (db *DB) Watch(r Range, bucket ...string) (*Watcher, error) {
	for _, name := range bucket {
		if !validKeySize(len(name)) {
			return nil, errKeySize(len(name))
		}
	}
	changes, err := db.engine.Watch(bucket, r.Start, r.End)
	if err != nil {
		return nil, err
	}
	return &Watcher{changes}, nil
}

// Next returns the next change, and waits for one until ctx ends.
//
// The put of a value over 1 GiB comes without its Value, and together with
// [ErrValueSize]. The watcher goes on after that error.
func (w *Watcher) Next(ctx context.Context) (Change, error) {
	c, err := w.changes.Next(ctx)
	if err != nil {
		return Change{}, err
	}
	change := Change{Kind: changeKinds[c.Kind], Key: c.Key, Value: c.Value, Range: Range(c.Range), Last: c.Last}
	if c.Kind == watch.KeyPut {
		change.Expiry = expiryTime(c.Expiry)
	}
	return change, c.Withheld
}

var changeKinds = [...]ChangeKind{
	watch.KeyPut: KeyPut, watch.KeyDeleted: KeyDeleted, watch.RangeDeleted: RangeDeleted, watch.BucketDeleted: BucketDeleted,
}

// Close ends the watcher. Like closing the store, it wakes Next with [ErrClosed].
func (w *Watcher) Close() { w.changes.Close() }
