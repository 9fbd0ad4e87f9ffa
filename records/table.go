package records

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// Table is the declaration of a table of records of type V, with keys of type K.
// Its methods take the bucket that the table lies in.
type Table[K, V any] struct {
	// Query is all the table's records, in the order of their keys.
	Query[K, V]
	key func(V) K
	// ids is nil unless the table gives ids.
	ids *autoIDs[V]
}

// table is a Table without the type of its keys.
type table[V any] struct {
	name      string
	keyKinds  string
	tokenSeed uint32
	// appendKeyOf appends a record's key as a tuple.
	appendKeyOf func(dst []byte, record V) []byte
	codec       Codec[V]
	indexes     []*index[V]
	// lastBinding saves parsing a schema that was met before.
	lastBinding atomic.Pointer[binding]
}

// Option is a part of a table's declaration: an [*Index] or a [Codec].
type Option[V any] interface{ addTo(*table[V]) }

// NewTable declares a table whose records have the given key. They are stored as
// package encoding/json has them, unless a [Codec] is given.
//
// It panics if K is not a type of key, if an index belongs to another table or has
// the name of another, or if there are over 255 indexes.
func NewTable[K, V any](name string, key func(V) K, options ...Option[V]) *Table[K, V] {
	format := formatOf[K](false)
	t := &table[V]{name: name, keyKinds: format.kinds, tokenSeed: tokenSeed(name, definition{}), codec: jsonCodec[V]()}
	t.appendKeyOf = func(dst []byte, record V) []byte { return format.append(dst, key(record)) }
	for _, option := range options {
		option.addTo(t)
	}
	if len(t.indexes) > maxIndexes {
		panic(fmt.Sprintf("records: table %q has more than %d indexes", name, maxIndexes))
	}
	return &Table[K, V]{Query: Query[K, V]{selection[V]{table: t}, format.append}, key: key}
}

// Insert adds a record and returns its key, or gives [ErrExists]. In a table from
// [NewAutoTable], a record whose id is 0 is stored with the next one. The caller's
// record keeps the id 0, even if it is a pointer.
func (t *Table[K, V]) Insert(b drey.Bucket, record V) (key K, err error) {
	w, err := t.table.newWriter(b, t.ids)
	if err != nil {
		return key, err
	}
	defer w.release()
	automatic := t.ids != nil && t.ids.missing(record)
	if automatic {
		// An id behind a pointer is the caller's, whose transaction may be run again.
		defer t.ids.with(record, 0)
		record, err = t.ids.assign(w.stored, record)
		if err != nil {
			return key, err
		}
	}
	if err := w.encode(record); err != nil {
		return key, err
	}
	if err := w.findOld(); err != nil {
		return key, err
	}
	if w.replaces && automatic {
		// The table was written as a NewTable, which leaves the sequence behind.
		record, err = t.ids.assignAboveKeys(w.records, record)
		if err != nil {
			return key, err
		}
		return t.Insert(b, record)
	}
	if w.replaces {
		return key, fmt.Errorf("%w: %s in table %q", ErrExists, tuple.Format(w.key), w.name)
	}
	if err := w.store(lifetime{}); err != nil {
		return key, err
	}
	return t.key(record), nil
}

// Put adds a record, or replaces the one with its key, and clears any expiry.
func (t *Table[K, V]) Put(b drey.Bucket, record V) error { return t.put(b, record, lifetime{}) }

// PutTTL is [Table.Put] for a record that lapses, with its index entries, ttl after
// the transaction's start. A ttl of zero or less deletes the record.
func (t *Table[K, V]) PutTTL(b drey.Bucket, record V, ttl time.Duration) error {
	if ttl <= 0 {
		return t.Delete(b, t.key(record))
	}
	return t.put(b, record, lifetime{ttl: ttl})
}

func (t *Table[K, V]) put(b drey.Bucket, record V, life lifetime) error {
	if t.ids != nil && t.ids.missing(record) {
		return fmt.Errorf("records: a record of table %q has the id 0; Insert gives it one", t.table.name)
	}
	w, err := t.table.newWriter(b, t.ids)
	if err != nil {
		return err
	}
	defer w.release()
	if err := w.encode(record); err != nil {
		return err
	}
	if err := w.findOld(); err != nil {
		return err
	}
	return w.store(life)
}

// Update reads the record with the given key, lets change alter it, and stores it
// with the expiry that it had. It gives [drey.ErrNotFound] if there is none, and
// any error of change as it is. The key may not be changed.
func (t *Table[K, V]) Update(b drey.Bucket, key K, change func(*V) error) error {
	record, err := t.Get(b, key)
	if err != nil {
		return err
	}
	if err := change(&record); err != nil {
		return err
	}
	// The old record is read again, since change may have written to the table.
	w, err := t.writerAt(b, key)
	if err != nil {
		return err
	}
	defer w.release()
	if !w.replaces {
		return drey.ErrNotFound
	}
	if changed := w.appendKeyOf(nil, record); !bytes.Equal(changed, w.key) {
		return fmt.Errorf("records: Update may not change key %s of table %q to %s; use Delete and Insert",
			tuple.Format(w.key), w.name, tuple.Format(changed))
	}
	if err := w.encode(record); err != nil {
		return err
	}
	return w.store(lifetime{until: w.oldExpiry})
}

// Delete removes the record with the given key. A missing one is no error.
//
// Like [Table.Put], it works on a record that does not decode, but then reads
// all the indexes to find its entries.
func (t *Table[K, V]) Delete(b drey.Bucket, key K) error {
	w, err := t.writerAt(b, key)
	if err != nil {
		return err
	}
	defer w.release()
	return w.remove()
}

// Expire sets when a record lapses, with its index entries. The zero time means
// never, and one already past deletes it. A missing one is [drey.ErrNotFound].
func (t *Table[K, V]) Expire(b drey.Bucket, key K, at time.Time) error {
	w, err := t.writerAt(b, key)
	if err != nil {
		return err
	}
	defer w.release()
	if !w.replaces {
		return drey.ErrNotFound
	}
	if err := w.keepOld(); err != nil {
		return err
	}
	return w.store(lifetime{until: at})
}

// Expiry returns when a record lapses, or the zero time if it never does. A missing
// one is [drey.ErrNotFound].
func (t *Table[K, V]) Expiry(b drey.Bucket, key K) (time.Time, error) {
	s, err := t.table.open(b)
	if err != nil {
		return time.Time{}, err
	}
	encoded := t.appendKey(nil, key)
	if !s.exists() || len(encoded) > maxKeyBytes {
		return time.Time{}, drey.ErrNotFound
	}
	return s.records.Expiry(encoded)
}

// writerAt returns a writer that has looked for the record with the given key.
func (t *Table[K, V]) writerAt(b drey.Bucket, key K) (writer[V], error) {
	w, err := t.table.newWriter(b, t.ids)
	if err != nil {
		return w, err
	}
	w.key = t.appendKey(w.key[:0], key)
	return w, w.findOld()
}

// decode fills in a zero record from the stored bytes of the one with the given key.
func (t *table[V]) decode(key, data []byte, record *V) error {
	if err := t.codec.Decode(data, record); err != nil {
		return &DecodeError{Table: t.name, Key: bytes.Clone(key), Err: err}
	}
	return nil
}

func isNotFound(err error) bool { return errors.Is(err, drey.ErrNotFound) }
