package history

import (
	"strings"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
)

// Writes is how a recorder sees its transaction.
type Writes interface {
	// Add writes a row that is not the user's, and copies its bytes.
	Add(kind row.Kind, key, body []byte) error
	// Snapshot returns all that the transaction sees, until its next write.
	Snapshot() *snapshot.Snapshot
	// StoredExpiry returns the expiry of key's committed row, lapsed or not, or row.Never.
	StoredExpiry(key []byte) (int64, error)
}

// A Recorder is told what one transaction does, in order, and adds the rows that say
// so to that same transaction. It holds about one part of them at a time. It is used
// again for later transactions.
type Recorder struct {
	writes Writes
	level  Level
	// version is the one that the commit will have, or Pending.
	version uint64
	// A value of largeBytes goes to a value file. A head never does, so that it can be
	// added after the transaction's value files are settled.
	largeBytes int

	paths paths
	// path is that of the last change, and bucket has that path still, or is 0.
	path   []string
	bucket catalog.Bucket

	// changes follows the parts that are written.
	changes    []byte
	parts      uint32
	key, value []byte
	yielded    bool
}

// Start readies the recorder for a transaction.
func (r *Recorder) Start(writes Writes, level Level, version uint64, largeBytes int) {
	*r = Recorder{
		writes: writes, level: level, version: version, largeBytes: largeBytes, bucket: catalog.Root,
		changes: r.changes[:0], key: r.key, value: r.value,
	}
}

// Stop lets go of the memory that only a large transaction needs.
func (r *Recorder) Stop() {
	r.writes, r.paths, r.path = nil, paths{}, nil
	if cap(r.changes) > 4*r.largeBytes {
		r.changes, r.key = nil, nil
	}
}

// Level returns the level that the transaction began with.
func (r *Recorder) Level() Level { return r.level }

// Yield stops recording, but for what the indexes must have. The commit must then drop all
// of Commits.
func (r *Recorder) Yield() { r.yielded = true }

// Yielded reports whether Yield was called.
func (r *Recorder) Yielded() bool { return r.yielded }

// Expendable reports whether a transaction that has yielded can do without a row that is no
// range delete: one of its commit, or the tombstone of an entry that does no harm.
func Expendable(r *row.Row) bool {
	_, _, isEntry := parseLapseKey(r.Key)
	return Commits.Contains(r.Key) || r.Kind == row.Tombstone && isEntry && lapses.Contains(r.Key)
}

// Met tells the recorder where a bucket is, which saves it from finding out.
func (r *Recorder) Met(parent catalog.Bucket, name string, child catalog.Bucket) {
	r.paths.note(child, parent, name)
}

// Wrote records a row that the transaction has written. It passes over those of the
// catalog, and a range delete of whole buckets, which have calls of their own.
func (r *Recorder) Wrote(kind row.Kind, key, body []byte, expiry int64) error {
	bucket, userKey := catalog.Split(key)
	switch {
	case bucket == 0 || len(userKey) == 0:
		return nil
	case kind == row.RangeDelete:
		return r.record(bucket, &Change{Kind: RangeDeleted, Range: bucket.UserRange(row.Span{Start: key, End: body})})
	}
	if err := r.indexLapse(key, expiry); err != nil {
		return err
	}
	if kind == row.Tombstone {
		return r.record(bucket, &Change{Kind: KeyDeleted, Key: userKey})
	}
	put := Change{Kind: KeyPut, Key: userKey, Value: body, Expiry: expiry, apart: kind == row.Pointer || len(body) >= r.largeBytes}
	if err := r.record(bucket, &put); err != nil || !put.apart || r.yielded {
		return err
	}
	if err := r.flush(); err != nil {
		return err
	}
	return r.addPart(kind, body)
}

// indexLapse makes the index say when a key lapses. It may go on saying an older time
// too, as after a range delete, since the key's row is asked when that comes.
func (r *Recorder) indexLapse(key []byte, expiry int64) error {
	if r.level < Kept {
		return nil
	}
	// Damage to the old row must not keep anyone from replacing it.
	if old, err := r.writes.StoredExpiry(key); err == nil && old != row.Never && old != expiry && !r.yielded {
		r.key = appendLapseKey(r.key[:0], old, key)
		if err := r.writes.Add(row.Tombstone, r.key, nil); err != nil {
			return err
		}
	}
	if expiry == row.Never {
		return nil
	}
	r.key = appendLapseKey(r.key[:0], expiry, key)
	return r.writes.Add(row.Inline, r.key, nil)
}

// SetSequence records a bucket's new sequence.
func (r *Recorder) SetSequence(bucket catalog.Bucket, n uint64) error {
	return r.record(bucket, &Change{Kind: SequenceSet, Sequence: n})
}

// Created records a new bucket.
func (r *Recorder) Created(parent catalog.Bucket, name string, child catalog.Bucket) error {
	r.paths.note(child, parent, name)
	if err := r.record(child, &Change{Kind: BucketCreated}); err != nil || r.level < Kept {
		return err
	}
	return r.writes.Add(row.Inline, NameKey(child), []byte(name))
}

// Deleted records that a bucket is about to be deleted, with all that is in it.
func (r *Recorder) Deleted(parent catalog.Bucket, name string, child catalog.Bucket) error {
	r.paths.note(child, parent, name)
	return r.record(child, &Change{Kind: BucketDeleted})
}

// Moved records that a bucket is about to get another parent.
func (r *Recorder) Moved(parent catalog.Bucket, name string, child, to catalog.Bucket) error {
	path, err := r.paths.of(to, r.writes)
	if err != nil {
		return err
	}
	r.paths.note(child, parent, name)
	err = r.record(child, &Change{Kind: BucketMoved, MovedTo: append(path, strings.Clone(name))})
	r.paths.note(child, to, name)
	r.bucket = 0
	return err
}

func (r *Recorder) record(bucket catalog.Bucket, c *Change) error {
	if r.yielded {
		return nil
	}
	start := len(r.changes)
	if bucket != r.bucket {
		path, err := r.paths.of(bucket, r.writes)
		if err != nil {
			return err
		}
		r.changes, r.path, r.bucket = appendEnter(r.changes, r.path, path), path, bucket
	}
	r.changes = c.append(r.changes)
	if r.fitsHead() {
		return nil
	}
	// The earlier changes go by themselves, so that only a large change makes a large part.
	if start > 0 {
		if err := r.addPart(row.Inline, r.changes[:start]); err != nil {
			return err
		}
		r.changes = append(r.changes[:0], r.changes[start:]...)
	}
	if r.fitsHead() {
		return nil
	}
	return r.flush()
}

func (r *Recorder) fitsHead() bool { return len(r.changes)+maxHeadBytes < r.largeBytes }

// flush writes the changes in memory as a part.
func (r *Recorder) flush() error {
	if len(r.changes) == 0 {
		return nil
	}
	err := r.addPart(row.Inline, r.changes)
	r.changes = r.changes[:0]
	return err
}

func (r *Recorder) addPart(kind row.Kind, body []byte) error {
	r.key = appendPartKey(r.key[:0], r.version, r.parts)
	r.parts++
	return r.writes.Add(kind, r.key, body)
}

// Empty reports whether there is no commit to Finish.
func (r *Recorder) Empty() bool { return r.yielded || r.parts == 0 && len(r.changes) == 0 }

// HasPending reports whether rows were written under the version Pending.
func (r *Recorder) HasPending() bool { return r.version == Pending && r.parts > 0 }

// Finish writes the last rows of the commit that follows those before, none of them a
// large one. The recorder must not be Empty.
func (r *Recorder) Finish(before manifest.Commits, now time.Time) error {
	r.version = before.Next()
	if r.parts > 0 {
		if err := r.flush(); err != nil {
			return err
		}
	}
	h := head{version: r.version, previous: before.Last, time: now, parts: r.parts}
	r.key, r.value = appendHeadKey(r.key[:0], r.version), append(h.append(r.value[:0]), r.changes...)
	return r.writes.Add(row.Inline, r.key, r.value)
}
