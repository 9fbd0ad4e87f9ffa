// Package raftstore keeps the log and the stable state of
// github.com/hashicorp/raft in a Drey store.
//
//	store, err := raftstore.Open("raft.drey", nil)
//	if err != nil {
//		return err
//	}
//	defer store.Close()
//	node, err := raft.NewRaft(config, fsm, store, store, snapshots, transport)
//
// Every call is one transaction, so a batch of entries is stored whole or not
// at all. The log may have gaps, so a Store is no [raft.MonotonicLogStore].
package raftstore

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/dreydb/drey"
	"github.com/hashicorp/raft"
)

// Store is a [raft.LogStore] and a [raft.StableStore]. Any number of goroutines
// may use it.
type Store struct {
	db          *drey.DB
	first, last atomic.Pointer[logEnd]
}

var (
	_ raft.LogStore    = (*Store)(nil)
	_ raft.StableStore = (*Store)(nil)
)

const (
	logBucket    = "raft-log"
	stableBucket = "raft-stable"
)

// Open opens the store in the folder dir, and creates it if need be. Nil opts
// are the defaults. Raft is safe only if its writes are durable, so keep
// [drey.Options.NoSync] for tests.
func Open(dir string, opts *drey.Options) (*Store, error) {
	db, err := drey.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	err = db.View(needBuckets)
	if errors.Is(err, drey.ErrReadOnly) {
		err = db.Update(needBuckets)
	}
	if errors.Is(err, drey.ErrReadOnly) {
		err = fmt.Errorf("raftstore: %s holds no Raft log, and none can be made: %w", dir, err)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db: db}, nil
}

// needBuckets only reads, if both buckets exist.
func needBuckets(tx drey.Tx) error {
	for _, name := range []string{logBucket, stableBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

// Close waits for the calls in progress and closes the store. Shut Raft down
// first. It is safe to call twice.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) view(bucket string, fn func(drey.Bucket) error) error {
	return s.db.View(func(tx drey.Tx) error { return within(tx, bucket, fn) })
}

func (s *Store) update(bucket string, fn func(drey.Bucket) error) error {
	return s.db.Update(func(tx drey.Tx) error { return within(tx, bucket, fn) })
}

func within(tx drey.Tx, bucket string, fn func(drey.Bucket) error) error {
	b, err := tx.Bucket(bucket)
	if err != nil {
		return err
	}
	return fn(b)
}
