package drey

import (
	"context"
	"errors"
	"fmt"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/engine"
)

// DB is an open store. Any number of goroutines may use it.
//
// Inside a transaction's function use the [Tx], not the DB: a write or Close
// there would wait for itself.
type DB struct {
	engine *engine.Engine
}

// Open opens the store in the folder dir, and creates it if need be. Nil opts
// are the defaults.
//
// It fails at once with [ErrLocked] if the store is open elsewhere, unless one
// of the two has [Options.Follow]. It refuses a folder that holds something else,
// and leaves that untouched. From then on the store acts on that folder, whatever
// happens to its path.
func Open(dir string, opts *Options) (*DB, error) {
	path, config, err := configure(dir, opts)
	if err != nil {
		return nil, err
	}
	return open(path, config)
}

func open(path string, config engine.Config) (*DB, error) {
	e, err := engine.Open(path, config)
	if err != nil {
		return nil, err
	}
	return &DB{engine: e}, nil
}

// Rekey changes the encryption key of a closed store, without rewriting its
// data. After a crash, exactly one of the two keys opens it.
func Rekey(dir string, oldKey, newKey []byte) error {
	if err := errors.Join(checkKey(oldKey), checkKey(newKey)); err != nil {
		return err
	}
	path, config, err := configure(dir, &Options{EncryptionKey: oldKey})
	if err != nil {
		return err
	}
	return engine.Rekey(path, config, newKey)
}

// Close refuses new transactions, waits for the open ones, and closes the
// store. It is safe to call twice.
func (db *DB) Close() error { return db.engine.Close() }

// View runs fn on a snapshot. It never blocks, and blocks nobody.
func (db *DB) View(fn func(Tx) error) error { return db.run(engine.Read, fn) }

// Update runs fn exactly once, as the only writer, and commits if it returns
// nil. A panic rolls back and carries on upward.
func (db *DB) Update(fn func(Tx) error) error { return db.run(engine.Write, fn) }

// Optimistic is [DB.Update] for many writers at a time. It runs fn again if a
// commit has meanwhile changed a key, a range or a bucket that fn read. After a
// few conflicts it runs fn as the only writer, so it always ends.
func (db *DB) Optimistic(fn func(Tx) error) error {
	const attempts = 4
	for range attempts {
		var own error // a conflict that fn itself returns is not ours to retry
		err := db.run(engine.Optimistic, func(tx Tx) error {
			own = fn(tx)
			return own
		})
		if own != nil || !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return db.Update(fn)
}

func (db *DB) run(mode engine.Mode, fn func(Tx) error) error {
	txn, err := db.engine.Begin(mode)
	if err != nil {
		return err
	}
	return engine.Run(txn, fn, Tx{txn, txn.Generation()})
}

// Mode is a kind of transaction.
type Mode int

// The kinds of transaction, as [DB.View], [DB.Update] and [DB.Optimistic] run them.
const (
	Read Mode = iota
	Write
	Optimistic
)

var engineModes = [...]engine.Mode{Read: engine.Read, Write: engine.Write, Optimistic: engine.Optimistic}

// Begin starts a transaction that the caller must end, with [Tx.Commit] or
// [Tx.Rollback]. The commit of an optimistic one may fail with [ErrConflict].
func (db *DB) Begin(mode Mode) (Tx, error) {
	if mode < Read || mode > Optimistic {
		return Tx{}, fmt.Errorf("drey: mode %d is none of Read, Write and Optimistic", mode)
	}
	txn, err := db.engine.Begin(engineModes[mode])
	if err != nil {
		return Tx{}, err
	}
	return Tx{txn, txn.Generation()}, nil
}

// Get returns a copy of key's value in the root bucket, or [ErrNotFound]. A value
// over 1 GiB gives [ErrValueSize], and [Bucket.Reader] reads it.
func (db *DB) Get(key []byte) (value []byte, err error) {
	err = db.View(func(tx Tx) error {
		if !validKeySize(len(key)) {
			return errKeySize(len(key))
		}
		value, err = tx.txn.GetCopy(tx.txn.Key(catalog.Root, key))
		if value == nil && err == nil {
			return ErrNotFound
		}
		return err
	})
	return value[:len(value):len(value)], err
}

// Put sets key's value in the root bucket, in a transaction of its own.
func (db *DB) Put(key, value []byte) error {
	return db.Update(func(tx Tx) error { return tx.Put(key, value) })
}

// Delete removes key from the root bucket, in a transaction of its own.
func (db *DB) Delete(key []byte) error {
	return db.Update(func(tx Tx) error { return tx.Delete(key) })
}

// Sync makes every commit so far durable. Only [Options.NoSync] and
// [Tx.SkipSync] make it needed. With [Options.Follow] it instead brings in every
// commit that the writer had acknowledged before the call.
func (db *DB) Sync() error { return db.engine.Sync() }

// Compact settles the store and reclaims its garbage now, as also happens by itself.
// It brings all files to [Options.Compression] and to the present format too. Reads
// and writes go on meanwhile, and if ctx ends first, the work so far is kept.
func (db *DB) Compact(ctx context.Context) error { return db.engine.Compact(ctx) }

// Check reads the whole store, and verifies every checksum and invariant. It
// reports damage as [ErrCorrupt].
func (db *DB) Check(ctx context.Context) error { return db.engine.Check(ctx) }
