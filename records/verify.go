package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// Verify reads the whole table, in little memory, and returns the first fault: a
// [DecodeError], [ErrNotBuilt], or [ErrMismatch] for a record under the wrong key, an
// index that is not as declared, or an entry that is missing or stray.
//
// To repair an index, call [Table.DropIndex] and then [Table.Build].
func (t *Table[K, V]) Verify(ctx context.Context, b drey.Bucket) error {
	s, err := t.table.open(b)
	if err != nil || !s.exists() {
		return err
	}
	if s.unwritable != nil {
		return s.unwritable
	}
	if x := t.table.firstUnbuilt(s); x != nil {
		return x.errNotBuilt()
	}
	v := verifier[V]{table: t.table, stored: s, counts: make([]int64, len(s.declared))}
	for key, data := range s.records.Scan(drey.Range{}) {
		if err := errors.Join(ctx.Err(), v.checkRecord(key, data)); err != nil {
			return err
		}
	}
	for position, stored := range s.declared {
		count, err := s.entries.Count(entryRange(stored.ID))
		if err != nil {
			return err
		}
		// Every entry that should be there is, so any more are stray.
		if count != v.counts[position] {
			return v.findStray(ctx, v.indexes[position], count)
		}
	}
	return s.failure()
}

const spotCheckRows = 32

// spotCheck verifies the first few records, and entries of each index, to catch a
// function that has changed. It passes over records that do not decode, so that a
// program can start and repair them, and over those that expire, for the reason given
// at errLapsed.
func (t *table[V]) spotCheck(s stored) error {
	v := verifier[V]{table: t, stored: s, counts: make([]int64, len(s.declared)), lenient: true}
	cursor := s.records.Cursor(drey.Range{})
	for i := 0; i < spotCheckRows && cursor.Next(); i++ {
		if err := v.checkRecord(cursor.Key(), cursor.Value()); err != nil {
			return err
		}
	}
	for position, stored := range s.declared {
		if !stored.ready() {
			continue
		}
		if err := v.findStray(context.Background(), t.indexes[position], spotCheckRows); err != nil {
			return err
		}
	}
	return s.failure()
}

type verifier[V any] struct {
	*table[V]
	stored
	list entryList
	// counts has the number of entries that were found in each index.
	counts []int64
	// lenient is set for spotCheck.
	lenient bool
}

// checkRecord verifies a record's key, and that the built indexes have its entries.
func (v *verifier[V]) checkRecord(key, data []byte) error {
	var record V
	if err := v.decode(key, data, &record); err != nil {
		return v.unlessLenient(err)
	}
	if own := v.appendKeyOf(nil, record); !bytes.Equal(own, key) {
		return fmt.Errorf("%w: record %s of table %q is stored under the key %s", ErrMismatch, tuple.Format(own), v.name, tuple.Format(key))
	}
	expiry, err := v.records.Expiry(key)
	if err != nil || v.lenient && !expiry.IsZero() {
		return err
	}
	_ = v.listEntries(&v.list, v.declared, key, record) // one that is too long is found missing
	for _, e := range v.list.entries {
		if !v.declared[e.position].ready() {
			continue
		}
		holder, err := v.holder(e)
		if err != nil {
			return err
		}
		if !bytes.Equal(holder, key) {
			return v.indexes[e.position].errStale(key, lacksEntry)
		}
		entryExpiry, err := v.entries.Expiry(e.key)
		if err != nil {
			return err
		}
		if !entryExpiry.Equal(expiry) {
			return v.indexes[e.position].errStale(key, otherExpiry)
		}
		v.counts[e.position]++
	}
	return nil
}

// findStray looks among the first entries of an index for one that no record has.
func (v *verifier[V]) findStray(ctx context.Context, x *index[V], limit int64) error {
	r := reader[V]{selection: selection[V]{table: v.table, index: x}, stored: v.stored, scratch: newScratch(), id: v.declared[x.position].ID}
	defer r.release()
	for key, holder := range r.rows() {
		if limit == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		limit--
		_, err := r.load(key, holder, new(V))
		if errors.Is(err, errLapsed) {
			err = v.unlessLenient(x.errStale(holder, strayEntry))
		} else if _, undecodable := errors.AsType[*DecodeError](err); undecodable {
			err = v.unlessLenient(err)
		}
		if err != nil {
			return err
		}
	}
	return v.failure()
}

func (v *verifier[V]) unlessLenient(err error) error {
	if v.lenient {
		return nil
	}
	return err
}
