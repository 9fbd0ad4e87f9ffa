package records

import (
	"errors"
	"fmt"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// ID is the types of automatic ids.
type ID interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// NewAutoTable is [NewTable] for records whose key is the field that id points at.
// [Table.Insert] gives the ids 1, 2, 3 and so on, each above any that the table has
// ever held, and no record may have the id 0. Keys that were written as a [NewTable]
// do not count, except that it goes on from the greatest key that it still has when it
// gives its first id, or finds the next one taken.
//
// The ids are one counter, so optimistic transactions that take one conflict with
// each other.
func NewAutoTable[K ID, V any](name string, id func(*V) *K, options ...Option[V]) *Table[K, V] {
	key := func(record V) K { return *id(&record) }
	t := NewTable(name, key, options...)
	t.ids = &autoIDs[V]{
		missing: func(record V) bool { return key(record) == 0 },
		of:      func(record V) uint64 { return uint64(max(key(record), 0)) },
		with: func(record V, n uint64) (V, bool) {
			*id(&record) = K(n)
			return record, K(n) > 0 && uint64(K(n)) == n
		},
	}
	return t
}

// autoIDs reaches the id of a record. The greatest so far is the sequence of the
// table's bucket.
type autoIDs[V any] struct {
	missing func(V) bool
	// of returns 0 for a negative id.
	of func(V) uint64
	// with returns the record with an id, and whether that fits in its type.
	with func(V, uint64) (V, bool)
}

// assign returns the record with the next id, which it does not yet take.
func (ids *autoIDs[V]) assign(s stored, record V) (V, error) {
	last, _, err := lastID(s.records)
	if err != nil {
		return record, err
	}
	return ids.assignAfter(last, record)
}

// assignAboveKeys is assign for when a record has the next id already.
func (ids *autoIDs[V]) assignAboveKeys(records drey.Bucket, record V) (V, error) {
	last, err := greatestKey(records)
	if err != nil {
		return record, err
	}
	return ids.assignAfter(last, record)
}

func (ids *autoIDs[V]) assignAfter(last uint64, record V) (V, error) {
	record, fits := ids.with(record, last+1)
	if !fits {
		return record, fmt.Errorf("%w after %d", errNoMoreIDs, last)
	}
	return record, nil
}

var errNoMoreIDs = errors.New("records: the table's type of key has no id")

// lastID returns the greatest id so far, and the sequence. They differ only in a table
// that has records from before it gave ids, until it has taken one.
func lastID(records drey.Bucket) (last, sequence uint64, err error) {
	if records == (drey.Bucket{}) {
		return 0, 0, nil
	}
	sequence, err = records.Sequence()
	if err != nil || sequence > 0 {
		return sequence, sequence, err
	}
	last, err = greatestKey(records)
	return last, 0, err
}

// greatestKey returns 0 if no key is above that.
func greatestKey(records drey.Bucket) (key uint64, err error) {
	cursor := records.Cursor(drey.Range{Start: tuple.Append(nil, 1)})
	if cursor.Last() {
		key, _, err = tuple.Cut[uint64](cursor.Key())
	}
	return key, err
}
