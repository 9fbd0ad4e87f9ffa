package bolt

import (
	"context"
	"time"

	"github.com/dreydb/drey"
)

// writes is the part of a Tx that only a writable one needs.
type writes struct {
	// earlierCommits is kept in the sequence of Drey's root bucket, which bbolt
	// does not have.
	earlierCommits uint64
	onCommit       []func()

	// A bucket has one handle, as in bbolt, so that the handle can remember things.
	firstPlace place // of Tx.first
	others     map[place]*Bucket
	reshaped   bool // a bucket was created, deleted or moved

	added    bool // a key was put, or a bucket created
	nilBytes int  // held by the nilValues of all buckets

	unsynced bool // Drey will not wait for the disk
	mustSync bool // since NoSync has been cleared
	prepared time.Time
	took     time.Duration // to commit; 0 unless it has
}

// knowledge is what each writer leaves to the next, to save it some reading.
// Drey's own lock on writing guards it.
type knowledge struct {
	childless map[string]bool // names of some top-level buckets with none inside
}

// newWriter returns a transaction that holds up Close, and has yet to start.
func (db *DB) newWriter() (*Tx, error) {
	if db.options.ReadOnly {
		return nil, ErrDatabaseReadOnly
	}
	db.writers.RLock()
	if err := db.usable(); err != nil {
		db.writers.RUnlock()
		return nil, err
	}
	both := new(struct { // in one allocation
		tx     Tx
		writes writes
	})
	both.tx.db, both.tx.writes = db, &both.writes
	return &both.tx, nil
}

func (tx *Tx) startWriting(inner drey.Tx) (err error) {
	tx.inner = inner
	if err := tx.db.whyStopped(); err != nil { // while this one waited for its turn
		return err
	}
	tx.followNoSync()
	// A read after the first write would make Drey index all the writes.
	tx.writes.earlierCommits, err = inner.Sequence()
	return err
}

// followNoSync applies DB.NoSync, which a program may change at any time.
func (tx *Tx) followNoSync() {
	db, w := tx.db, tx.writes
	if db.NoSync {
		tx.inner.SkipSync()
	}
	w.unsynced = w.unsynced || db.NoSync || db.options.NoSync
	w.mustSync = w.unsynced && !db.NoSync
}

// grow notes a change that adds a key or a bucket.
func (tx *Tx) grow() {
	tx.edits++
	tx.writes.added = true
}

// reshape notes that a bucket was created, deleted or moved.
func (tx *Tx) reshape() {
	tx.edits++
	tx.writes.reshaped = true
	tx.db.known.childless = nil
}

// prepare is the last step before Drey commits.
func (tx *Tx) prepare() error {
	db, w := tx.db, tx.writes
	if err := tx.inner.Err(); err != nil {
		return err
	}
	if db.StrictMode {
		if err := db.store.Check(context.Background()); err != nil {
			return err
		}
	}
	if err := tx.inner.SetSequence(w.earlierCommits + 1); err != nil {
		return err
	}
	tx.followNoSync()
	w.prepared = time.Now()
	return tx.checkSize()
}

// conclude ends a writable transaction that Drey has ended with err.
func (tx *Tx) conclude(err error) error {
	w := tx.writes
	if err == nil && w.mustSync {
		err = tx.db.store.Sync()
	}
	if err != nil {
		tx.end()
		return err
	}
	w.took = max(time.Since(w.prepared), 1)
	tx.end()
	for _, fn := range w.onCommit {
		fn()
	}
	return nil
}
