package drey

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
)

// Bucket is a set of keys, a set of child buckets, and a sequence, within one
// transaction. It is a small value, free to copy.
//
// Keys and names are 1 to 65,535 bytes of anything, and do not collide with
// each other. Values are 0 bytes to 1 GiB, or of any size through
// [Bucket.PutStaged] and [Bucket.Reader].
type Bucket struct {
	tx     Tx
	number catalog.Bucket
}

var errBucketDeleted = fmt.Errorf("%w: it was deleted earlier in this transaction", ErrBucketNotFound)

// reader returns the transaction, if it and the bucket are both still there.
func (b Bucket) reader() (*engine.Txn, error) {
	txn, err := b.tx.live()
	if err != nil || !txn.DeletedBuckets || b.number == catalog.Root {
		return txn, err
	}
	parent, err := txn.Get(b.number.ParentKey())
	if err == nil && parent == nil {
		err = errBucketDeleted
	}
	return txn, err
}

// writer is reader, for a transaction that may write.
func (b Bucket) writer() (*engine.Txn, error) {
	txn, err := b.reader()
	if err != nil {
		return nil, err
	}
	return txn, txn.Writable()
}

// Get returns key's value, or [ErrNotFound]. The bytes are lent until the
// transaction ends, and are not nil even if empty. A value over 1 GiB gives
// [ErrValueSize], which does not stick, and [Bucket.Reader] reads it.
func (b Bucket) Get(key []byte) ([]byte, error) {
	txn, err := b.reader()
	if err != nil {
		return nil, err
	}
	if !validKeySize(len(key)) {
		return nil, errKeySize(len(key))
	}
	value, err := txn.Get(txn.Key(b.number, key))
	if value == nil && err == nil {
		return nil, ErrNotFound
	}
	return txn.Lend(value), err
}

// Has reports whether key has a value, without reading it.
func (b Bucket) Has(key []byte) (bool, error) {
	_, ok, err := b.expiry(key)
	return ok, err
}

// Expiry returns when key lapses, or the zero time if it never does. A missing
// key gives [ErrNotFound].
func (b Bucket) Expiry(key []byte) (time.Time, error) {
	expiry, ok, err := b.expiry(key)
	if !ok && err == nil {
		err = ErrNotFound
	}
	if err != nil {
		return time.Time{}, err
	}
	return expiryTime(expiry), nil
}

func (b Bucket) expiry(key []byte) (expiry int64, ok bool, err error) {
	txn, err := b.reader()
	if err != nil {
		return 0, false, err
	}
	if !validKeySize(len(key)) {
		return 0, false, errKeySize(len(key))
	}
	return txn.Expiry(txn.Key(b.number, key))
}

// keyWriter is writer, for one key.
func (b Bucket) keyWriter(key, value []byte) (*engine.Txn, error) {
	txn, err := b.writer()
	if err != nil {
		return nil, err
	}
	if !validKeySize(len(key)) {
		return nil, errKeySize(len(key))
	}
	return txn, checkValue(txn, key, value)
}

// Put sets key's value, and clears any expiry. It copies both.
func (b Bucket) Put(key, value []byte) error {
	txn, err := b.keyWriter(key, value)
	if err != nil {
		return err
	}
	return txn.Put(txn.Key(b.number, key), value, row.Never)
}

// PutTTL is [Bucket.Put] for a value that lapses ttl after the transaction's
// start, rounded up to a millisecond. A ttl of zero or less deletes the key.
func (b Bucket) PutTTL(key, value []byte, ttl time.Duration) error {
	txn, err := b.keyWriter(key, value)
	if err != nil {
		return err
	}
	return txn.Put(txn.Key(b.number, key), value, expiryAt(txn, txn.Started().Add(ttl)))
}

// Expire sets when key lapses, rounded up to a millisecond. The zero time means
// never, and one already past deletes the key. It rewrites the value, unless that
// is large and has a file to itself, as a staged one does. It gives [ErrNotFound]
// if there is none.
func (b Bucket) Expire(key []byte, at time.Time) error {
	txn, err := b.keyWriter(key, nil)
	if err != nil {
		return err
	}
	expiry := row.Never
	if !at.IsZero() {
		expiry = expiryAt(txn, at)
	}
	found, err := txn.Expire(txn.Key(b.number, key), expiry)
	if !found {
		return cmp.Or(err, ErrNotFound)
	}
	return err
}

// lastExpiry is the latest expiry that is kept as it is: 146 million years on.
const lastExpiry = 1 << 62

// expiryAt returns a time as the engine has it, which deletes a key that has lapsed.
func expiryAt(txn *engine.Txn, at time.Time) int64 {
	switch {
	case at.Unix() >= lastExpiry/1000: // as seconds, since Time.After is wrong for the farthest times
		return lastExpiry
	case !at.After(txn.Started()):
		return txn.Started().UnixMilli()
	}
	return at.Add(time.Millisecond - 1).UnixMilli()
}

func expiryTime(expiry int64) time.Time {
	if expiry == row.Never {
		return time.Time{}
	}
	return time.UnixMilli(expiry)
}

// Delete removes key. A missing key is no error.
func (b Bucket) Delete(key []byte) error {
	txn, err := b.keyWriter(key, nil)
	if err != nil {
		return err
	}
	return txn.Delete(txn.Key(b.number, key))
}

var errWholeRange = errors.New("drey: DeleteRange was given Range{}, which is every key; if that is meant, use Clear")

// DeleteRange removes the keys in r, in constant time. It refuses Range{},
// which is usually a nil by mistake.
func (b Bucket) DeleteRange(r Range) error {
	txn, err := b.writer()
	if err != nil {
		return err
	}
	if len(r.Start) == 0 && len(r.End) == 0 {
		return errWholeRange
	}
	return txn.DeleteRange(r.span(txn, b.number))
}

// Clear removes every key, in constant time. Child buckets and the sequence stay.
func (b Bucket) Clear() error {
	txn, err := b.writer()
	if err != nil {
		return err
	}
	return txn.DeleteRange(Range{}.span(txn, b.number))
}
