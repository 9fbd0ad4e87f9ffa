package replica

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/shortage"
)

// entryCostBytes is what an entry counts for besides its size, since a start
// reads each one that came after the last snapshot.
const entryCostBytes = 1 << 10

// Logged measures the log since the last snapshot.
func (r *Replica) Logged() (entries, bytes int64) {
	return r.loggedEntries.Load(), r.loggedBytes.Load()
}

// A snapshot is the index applied, as a big-endian u64, and then the stream of
// the whole store, private bucket and all. After a restart that index may be
// past the one that Raft files it under, which is harmless.
type snapshot struct {
	tx    drey.Tx
	index uint64
}

// Snapshot pins the store as it is.
func (r *Replica) Snapshot() (raft.FSMSnapshot, error) {
	if err := context.Cause(r.alive); err != nil {
		return nil, err // it lacks entries that Raft takes for applied
	}
	r.loggedEntries.Store(0)
	r.loggedBytes.Store(0)
	tx, err := r.db.Begin(drey.Read)
	return snapshot{tx, r.State().Index}, err
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s.index); err != nil {
		return err
	}
	_, err := s.tx.WriteTo(sink)
	return err
}

func (s snapshot) Release() { s.tx.Rollback() }

// Restore replaces the store with a snapshot, unless it is already further on.
// A shortage leaves the replica alive, and the caller must then start over.
func (r *Replica) Restore(from io.ReadCloser) error {
	var index uint64
	if err := binary.Read(from, binary.BigEndian, &index); err != nil || index <= r.State().Index {
		return err
	}
	r.loggedEntries.Store(0)
	r.loggedBytes.Store(0)
	err := r.tryCommit(func(b *batch) (err error) {
		if err := b.tx.Restore(from); err != nil {
			return err
		}
		b.private, err = b.tx.Bucket(data.Private)
		if err != nil {
			return err
		}
		r.restored()
		b.mustSync = true
		return b.load(b.tx)
	})
	if shortage.Is(err) {
		return err
	}
	return r.failOn(err)
}

// Empty reports whether the store has never held anything.
func (r *Replica) Empty() (empty bool, err error) {
	err = r.db.View(func(tx drey.Tx) error {
		empty = !tx.Cursor(drey.Range{}).First() && !tx.Buckets().First()
		return nil
	})
	return empty, err
}

// Adopt makes whatever the store holds the first entry of a new log. If history is kept,
// it starts anew, since writes that feeds have seen may have been lost.
func (r *Replica) Adopt() error {
	// A plain store's own history has other versions on each member, and so serves nobody.
	if r.db.Stats().History > 0 {
		if err := r.db.SetHistory(0); err != nil {
			return err
		}
	}
	return r.commit(func(b *batch) error {
		period, past := b.history.period, time.UnixMicro(int64(b.version()))
		b.Index, b.Term, b.mustSync = 1, 0, true
		err := b.setHistory(0, time.Time{})
		if err == nil {
			err = b.setHistory(period, slices.MaxFunc([]time.Time{past, time.Now()}, time.Time.Compare))
		}
		if err != nil {
			return err
		}
		return eachExpiry(b.tx.Root(), nil, func(_ [][]byte, _ []byte, expiry time.Time) error { return b.noteExpiry(expiry) })
	})
}
