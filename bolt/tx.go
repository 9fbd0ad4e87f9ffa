package bolt

import (
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey"
)

// Tx is a transaction: one snapshot, plus its own writes. A writable one
// belongs to one goroutine at a time. The bytes that it gives out are read-only,
// and valid until it ends.
type Tx struct {
	// WriteFlag has no effect.
	WriteFlag int

	// reading is held for each read. bbolt forbids goroutines to share a
	// transaction, but its readers bear that, and programs rely on it. It is
	// never held while the program's own code runs.
	reading sync.Mutex

	db      *DB // nil once it has ended
	inner   drey.Tx
	writes  *writes // nil unless it is writable
	root    *Bucket // made when it is first needed
	first   Bucket  // the first that is opened, which so costs no allocation
	size    int64   // 0 until it is first needed
	edits   uint64  // grows with each change and at the end, so cursors know to look again
	cursors atomic.Uint32
	managed bool // View or Update will end it
}

func (db *DB) newReader(inner drey.Tx) *Tx {
	tx := &Tx{db: db, inner: inner}
	db.counters.begin(tx)
	return tx
}

func (tx *Tx) manage(fn func(*Tx) error) error {
	tx.managed = true
	err := fn(tx)
	tx.managed = false
	return err
}

// end does this package's part of ending the transaction, once.
func (tx *Tx) end() {
	db := tx.db
	if db == nil {
		return
	}
	tx.db = nil
	tx.edits++
	db.counters.end(tx)
	if tx.writes != nil {
		db.writers.RUnlock()
	}
}

// Commit ends a writable transaction from [DB.Begin], and keeps its writes
// unless it returns an error.
func (tx *Tx) Commit() error {
	if tx.managed {
		panic(panicManagedCommit)
	}
	if err := tx.mayWrite(); err != nil {
		return err
	}
	err := tx.prepare()
	if err == nil {
		err = tx.inner.Commit()
	}
	tx.inner.Rollback()
	return tx.conclude(err)
}

// Rollback ends a transaction from [DB.Begin], and drops its writes. If a read
// in it has failed, Rollback returns that failure and stops the database.
func (tx *Tx) Rollback() error {
	if tx.managed {
		panic(panicManagedRollback)
	}
	tx.reading.Lock() // A WriteTo may be under way.
	db := tx.db
	if db == nil {
		tx.reading.Unlock()
		return ErrTxClosed
	}
	err := tx.inner.Err()
	stopped := err != nil && db.stop(err) // before the next writer has its turn
	tx.inner.Rollback()
	tx.end()
	tx.reading.Unlock()
	if stopped {
		db.Logger().Error(db.whyStopped())
	}
	return err
}

// failure returns the failure that has stuck to the transaction, which may be shared.
func (tx *Tx) failure() error {
	tx.reading.Lock()
	defer tx.reading.Unlock()
	return tx.inner.Err()
}

// mayWrite returns why the transaction cannot write, or nil.
func (tx *Tx) mayWrite() error {
	switch {
	case tx.db == nil:
		return ErrTxClosed
	case tx.writes == nil:
		return ErrTxNotWritable
	}
	return nil
}

// OnCommit has fn called once the transaction has committed and ended, after
// those that were given before it.
func (tx *Tx) OnCommit(fn func()) {
	if tx.writes != nil {
		tx.writes.onCommit = append(tx.writes.onCommit, fn)
	}
}

// ID numbers the commits of the database's whole life. A reader has the number
// of the last one, which is 1 in a new database, and a writer has the next. It is
// -1 once the transaction has ended.
func (tx *Tx) ID() int {
	switch {
	case tx == nil || tx.db == nil:
		return -1
	case tx.writes != nil:
		return int(tx.writes.earlierCommits) + 2
	}
	tx.reading.Lock()
	defer tx.reading.Unlock()
	return int(tx.earlierCommits()) + 1
}

// earlierCommits counts those that the transaction began with. It needs tx.reading.
func (tx *Tx) earlierCommits() uint64 {
	if tx.writes != nil {
		return tx.writes.earlierCommits
	}
	commits, _ := tx.inner.Sequence() // a failure sticks
	return commits
}

// DB returns the database, or nil once the transaction has ended.
func (tx *Tx) DB() *DB { return tx.db }

// Writable reports whether the transaction may write.
func (tx *Tx) Writable() bool { return tx.writes != nil }

// rootBucket returns the parent of the top-level buckets.
func (tx *Tx) rootBucket() *Bucket {
	tx.reading.Lock()
	defer tx.reading.Unlock()
	if tx.root == nil {
		tx.root = &Bucket{FillPercent: DefaultFillPercent, tx: tx, inner: tx.inner.Root()}
	}
	return tx.root
}

// Bucket returns the top-level bucket with the given name, or nil.
func (tx *Tx) Bucket(name []byte) *Bucket { return tx.open(tx.inner.Root(), name) }

// CreateBucket is [Bucket.CreateBucket] at the top level.
func (tx *Tx) CreateBucket(name []byte) (*Bucket, error) { return tx.rootBucket().CreateBucket(name) }

// CreateBucketIfNotExists is [Bucket.CreateBucketIfNotExists] at the top level.
func (tx *Tx) CreateBucketIfNotExists(name []byte) (*Bucket, error) {
	return tx.rootBucket().CreateBucketIfNotExists(name)
}

// DeleteBucket is [Bucket.DeleteBucket] at the top level.
func (tx *Tx) DeleteBucket(name []byte) error { return tx.rootBucket().DeleteBucket(name) }

// MoveBucket is [Bucket.MoveBucket] from src to dst, where nil is the top level.
func (tx *Tx) MoveBucket(child []byte, src, dst *Bucket) error {
	if src == nil {
		src = tx.rootBucket()
	}
	if dst == nil {
		dst = tx.rootBucket()
	}
	return src.MoveBucket(child, dst)
}

// Cursor returns a cursor over the top-level buckets. Its values are nil.
func (tx *Tx) Cursor() *Cursor {
	tx.cursors.Add(1)
	return &Cursor{bucket: tx.rootBucket(), onlyNames: true}
}

// ForEach calls fn for each top-level bucket in order, until it returns an error.
func (tx *Tx) ForEach(fn func(name []byte, b *Bucket) error) error {
	return tx.rootBucket().ForEachBucket(func(name []byte) error { return fn(name, tx.Bucket(name)) })
}
