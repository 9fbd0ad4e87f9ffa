package bolt

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/hostfs"
)

// DB is an open database. Any number of goroutines may use it, but its fields
// must not change while one of them writes.
type DB struct {
	// NoSync returns from a commit without waiting for the disk. Commits still
	// survive a killed process, and a power cut may lose only the newest.
	NoSync bool
	// StrictMode runs [Tx.Check] before each commit, which fails if that does.
	StrictMode bool
	// MaxSize, if above 0, refuses a commit that adds data and would leave
	// [Tx.Size] greater.
	MaxSize int
	// MaxBatchSize bounds the calls of [DB.Batch] that share a transaction.
	MaxBatchSize int

	// These have no effect.
	MaxBatchDelay   time.Duration
	NoFreelistSync  bool
	NoGrowSync      bool
	PreLoadFreelist bool
	FreelistType    FreelistType
	MmapFlags       int
	AllocSize       int
	Mlock           bool

	// These are fixed by Open.
	store    *drey.DB
	options  Options
	path     string
	home     string         // where path led
	scratch  *hostfs.Folder // a folder to remove at Close, if any
	warnings *warnings      // nil without a Logger
	counters *counters      // nil under NoStatistics

	closed  atomic.Bool
	stopped atomic.Pointer[error] // by a failed read that may have been missed

	writers sync.RWMutex // shared by every writer until it is done, for Close to wait on
	known   knowledge    // belongs to the open write transaction
	batches batcher
	sizes   sizes
}

// Close waits for the open transactions, and closes the database. It is safe to
// call twice.
func (db *DB) Close() error {
	if db.store == nil {
		return nil
	}
	db.writers.Lock()
	again := db.closed.Swap(true)
	db.writers.Unlock()
	err := db.store.Close()
	if again {
		return err
	}
	if db.scratch != nil {
		err = errors.Join(err, db.scratch.CloseAndRemoveAll())
	}
	sweepAfterClose(db.home)
	db.warnings.await()
	return errors.Join(err, db.whyStopped())
}

// Path returns the path that was opened, or "" after Close.
func (db *DB) Path() string {
	if db.closed.Load() {
		return ""
	}
	return db.path
}

// String names the database.
func (db *DB) String() string { return fmt.Sprintf("DB<%q>", db.Path()) }

// GoString names the database for %#v.
func (db *DB) GoString() string { return fmt.Sprintf("bolt.DB{path:%q}", db.Path()) }

// IsReadOnly returns [Options.ReadOnly].
func (db *DB) IsReadOnly() bool { return db.options.ReadOnly }

// Logger returns [Options.Logger], or one that is silent.
func (db *DB) Logger() Logger {
	if db == nil || db.options.Logger == nil {
		return silent
	}
	return db.options.Logger
}

// Sync makes every commit so far durable. Only [DB.NoSync] makes it needed.
func (db *DB) Sync() error {
	if db.store == nil {
		return ErrDatabaseNotOpen
	}
	return translate(db.store.Sync())
}

// View runs fn on a snapshot. It never blocks, and blocks nobody. Calling Commit
// or Rollback in fn panics.
func (db *DB) View(fn func(*Tx) error) error {
	if db.store == nil {
		return ErrDatabaseNotOpen
	}
	var tx *Tx
	err := db.store.View(func(inner drey.Tx) error {
		tx = db.newReader(inner)
		defer tx.end()
		return tx.manage(fn)
	})
	if tx == nil {
		return translate(err)
	}
	return err
}

// Update runs fn as the only writer, and commits if it returns nil. A panic
// rolls back and carries on upward. Calling Commit or Rollback in fn panics.
func (db *DB) Update(fn func(*Tx) error) error {
	tx, err := db.newWriter()
	if err != nil {
		return err
	}
	defer tx.end()
	return tx.conclude(db.store.Update(func(inner drey.Tx) error {
		if err := tx.startWriting(inner); err != nil {
			return err
		}
		if err := tx.manage(fn); err != nil {
			return err
		}
		return tx.prepare()
	}))
}

// Begin starts a transaction that the caller must end: with [Tx.Rollback], or if
// it is writable with [Tx.Commit]. A writable one waits for the writer before it.
func (db *DB) Begin(writable bool) (*Tx, error) {
	if writable {
		return db.beginWriting()
	}
	if err := db.usable(); err != nil {
		return nil, err
	}
	inner, err := db.store.Begin(drey.Read)
	if err != nil {
		return nil, translate(err)
	}
	return db.newReader(inner), nil
}

func (db *DB) beginWriting() (*Tx, error) {
	tx, err := db.newWriter()
	if err != nil {
		return nil, err
	}
	inner, err := db.store.Begin(drey.Write)
	if err == nil {
		err = tx.startWriting(inner)
	}
	if err != nil {
		inner.Rollback()
		tx.end()
		return nil, err
	}
	return tx, nil
}

// usable returns why no transaction but a View may begin, or nil.
func (db *DB) usable() error {
	if db.store == nil || db.closed.Load() {
		return ErrDatabaseNotOpen
	}
	return db.whyStopped()
}

// stop keeps a program from building on a failed read that it took for a
// missing key. It reports whether that is the first.
func (db *DB) stop(cause error) bool {
	err := fmt.Errorf("bolt: a read failed, and may have been taken for a missing key; check and reopen the database: %w", cause)
	return db.stopped.CompareAndSwap(nil, &err)
}

func (db *DB) whyStopped() error {
	if err := db.stopped.Load(); err != nil {
		return *err
	}
	return nil
}
