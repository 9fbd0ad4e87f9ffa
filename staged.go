package drey

import (
	"context"
	"errors"
	"io"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
)

// Staged is a value that [DB.Stage] has taken in, and that waits for
// [Bucket.PutStaged]. It is safe for concurrent use.
//
// It may be put any number of times until a transaction that put it has
// committed, so it outlasts a rollback or a conflict. That commit, Discard, or
// closing the store ends it.
type Staged struct {
	value engine.Staged
}

var errNilReader = errors.New("drey: Stage was given a nil reader")

// Stage reads r to its end, as a value of any size for a later transaction to
// put. It takes little memory, and other commits go on meanwhile. What is never
// committed leaves nothing behind, even after a crash, but keeps its room on
// the disk until [Staged.Discard] or [DB.Close].
//
// It fails if r does, if ctx ends, or if the store closes. A call of r.Read that
// is blocked at that moment is not waited for.
func (db *DB) Stage(ctx context.Context, r io.Reader) (*Staged, error) {
	if r == nil {
		return nil, errNilReader
	}
	value, err := db.engine.Stage(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Staged{value}, nil
}

// Discard gives up the value. It takes nothing from a transaction that has put
// it, committed yet or not, so it is safe to defer. It does nothing on nil.
func (s *Staged) Discard() {
	if s != nil {
		s.value.Discard()
	}
}

// PutStaged is [Bucket.Put] for a value that was staged in this store, and takes
// the same time whatever its size. [Bucket.Expire] may follow, to give it an expiry.
func (b Bucket) PutStaged(key []byte, s *Staged) error {
	txn, err := b.keyWriter(key, nil)
	if err != nil {
		return err
	}
	if s == nil {
		s = new(Staged) // which the engine refuses
	}
	return txn.PutStaged(txn.Key(b.number, key), s.value, row.Never)
}

// Reader returns a reader of key's value, whatever its size, or [ErrNotFound].
// A read verifies only the pieces of 64 KiB that it touches, and a failure sticks
// to the transaction.
//
// The reader keeps to the value that the key has now. It may be used on any
// goroutine until the transaction ends, and then returns [ErrTxDone].
func (b Bucket) Reader(key []byte) (*io.SectionReader, error) {
	txn, err := b.reader()
	if err != nil {
		return nil, err
	}
	if !validKeySize(len(key)) {
		return nil, errKeySize(len(key))
	}
	value, err := txn.Reader(txn.Key(b.number, key))
	if value == nil && err == nil {
		return nil, ErrNotFound
	}
	return value, err
}

// PutStaged is [Bucket.PutStaged] on the root bucket.
func (tx Tx) PutStaged(key []byte, s *Staged) error { return tx.Root().PutStaged(key, s) }

// Reader is [Bucket.Reader] on the root bucket.
func (tx Tx) Reader(key []byte) (*io.SectionReader, error) { return tx.Root().Reader(key) }
