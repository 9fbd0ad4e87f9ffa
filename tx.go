package drey

import (
	"iter"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/engine"
)

// Tx is a transaction: one snapshot, plus its own writes. It is a small value,
// free to copy, and belongs to one goroutine at a time. Once it has ended, it
// and all that came from it return [ErrTxDone] or yield nothing.
//
// It has every method of [Bucket], acting on the root bucket.
type Tx struct {
	txn        *engine.Txn // is reused, so only live may hand it out
	generation uint64
}

func (tx Tx) live() (*engine.Txn, error) {
	if !tx.txn.Is(tx.generation) {
		return nil, ErrTxDone
	}
	return tx.txn, nil
}

// Root returns the bucket that always exists.
func (tx Tx) Root() Bucket { return Bucket{tx, catalog.Root} }

// Commit ends a transaction from [DB.Begin]. If it returns nil, the writes are
// on disk, unless [Options.NoSync] or [Tx.SkipSync] gives that up. If it failed
// in its sync, they may or may not have taken effect, and the error says so;
// after any other error they have not.
func (tx Tx) Commit() error {
	txn, err := tx.live()
	if err != nil {
		return err
	}
	return txn.Commit()
}

// SkipSync makes this one transaction commit as under [Options.NoSync]: it
// survives a killed process, and a power cut only once a later commit or
// [DB.Sync] has been synced.
func (tx Tx) SkipSync() {
	if txn, err := tx.live(); err == nil {
		txn.SkipSync()
	}
}

// Rollback ends the transaction and drops its writes. It is harmless after Commit.
func (tx Tx) Rollback() {
	if txn, err := tx.live(); err == nil {
		_ = txn.Rollback() // the store has stopped, and tells the next writer so
	}
}

// Err returns the failure that has stuck to the transaction, if any.
func (tx Tx) Err() error {
	txn, err := tx.live()
	if err != nil {
		return err
	}
	return txn.Err()
}

// Get is [Bucket.Get] on the root bucket.
func (tx Tx) Get(key []byte) ([]byte, error) { return tx.Root().Get(key) }

// Has is [Bucket.Has] on the root bucket.
func (tx Tx) Has(key []byte) (bool, error) { return tx.Root().Has(key) }

// Put is [Bucket.Put] on the root bucket.
func (tx Tx) Put(key, value []byte) error { return tx.Root().Put(key, value) }

// Delete is [Bucket.Delete] on the root bucket.
func (tx Tx) Delete(key []byte) error { return tx.Root().Delete(key) }

// DeleteRange is [Bucket.DeleteRange] on the root bucket.
func (tx Tx) DeleteRange(r Range) error { return tx.Root().DeleteRange(r) }

// Clear is [Bucket.Clear] on the root bucket.
func (tx Tx) Clear() error { return tx.Root().Clear() }

// PutTTL is [Bucket.PutTTL] on the root bucket.
func (tx Tx) PutTTL(key, value []byte, ttl time.Duration) error {
	return tx.Root().PutTTL(key, value, ttl)
}

// Expire is [Bucket.Expire] on the root bucket.
func (tx Tx) Expire(key []byte, at time.Time) error { return tx.Root().Expire(key, at) }

// Expiry is [Bucket.Expiry] on the root bucket.
func (tx Tx) Expiry(key []byte) (time.Time, error) { return tx.Root().Expiry(key) }

// Scan is [Bucket.Scan] on the root bucket.
func (tx Tx) Scan(r Range) iter.Seq2[[]byte, []byte] { return tx.Root().Scan(r) }

// Backward is [Bucket.Backward] on the root bucket.
func (tx Tx) Backward(r Range) iter.Seq2[[]byte, []byte] { return tx.Root().Backward(r) }

// Keys is [Bucket.Keys] on the root bucket.
func (tx Tx) Keys(r Range) iter.Seq[[]byte] { return tx.Root().Keys(r) }

// Count is [Bucket.Count] on the root bucket.
func (tx Tx) Count(r Range) (int64, error) { return tx.Root().Count(r) }

// Estimate is [Bucket.Estimate] on the root bucket.
func (tx Tx) Estimate(r Range) (Extent, error) { return tx.Root().Estimate(r) }

// Cursor is [Bucket.Cursor] on the root bucket.
func (tx Tx) Cursor(r Range) *Cursor { return tx.Root().Cursor(r) }

// Bucket is [Bucket.Bucket] on the root bucket.
func (tx Tx) Bucket(name string) (Bucket, error) { return tx.Root().Bucket(name) }

// CreateBucket is [Bucket.CreateBucket] on the root bucket.
func (tx Tx) CreateBucket(name string) (Bucket, error) { return tx.Root().CreateBucket(name) }

// DeleteBucket is [Bucket.DeleteBucket] on the root bucket.
func (tx Tx) DeleteBucket(name string) error { return tx.Root().DeleteBucket(name) }

// MoveBucket is [Bucket.MoveBucket] on the root bucket.
func (tx Tx) MoveBucket(name string, to Bucket) error { return tx.Root().MoveBucket(name, to) }

// Buckets is [Bucket.Buckets] on the root bucket.
func (tx Tx) Buckets() *Cursor { return tx.Root().Buckets() }

// NextSequence is [Bucket.NextSequence] on the root bucket.
func (tx Tx) NextSequence() (uint64, error) { return tx.Root().NextSequence() }

// Sequence is [Bucket.Sequence] on the root bucket.
func (tx Tx) Sequence() (uint64, error) { return tx.Root().Sequence() }

// SetSequence is [Bucket.SetSequence] on the root bucket.
func (tx Tx) SetSequence(n uint64) error { return tx.Root().SetSequence(n) }
