package records

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/dreydb/drey"
)

// A reader runs a selection in one transaction. Its rows are records, or else the
// entries of an index.
type reader[V any] struct {
	selection[V]
	stored
	*scratch
	// id is the index's, or 0.
	id byte
	// loaded has the bytes of the record that a loop was last given.
	loaded []byte
}

func (s selection[V]) newReader(b drey.Bucket) (r reader[V], err error) {
	if s.index != nil {
		s.table = s.index.table
	}
	if s.table == nil {
		return r, errNoTable
	}
	r.selection = s
	r.stored, err = s.table.open(b)
	if err != nil {
		return r, err
	}
	if s.index != nil && r.exists() {
		stored := r.declared[s.index.position]
		if !stored.ready() {
			return r, s.index.errNotBuilt()
		}
		r.id = stored.ID
	}
	r.scratch = newScratch()
	return r, nil
}

var errNoTable = errors.New("records: the index or the query belongs to no table; give each index to NewTable")

func (x *index[V]) errNotBuilt() error { return fmt.Errorf("%w: %v; call Build", ErrNotBuilt, x) }

func (r *reader[V]) source() drey.Bucket {
	if r.index == nil {
		return r.records
	}
	return r.entries
}

func (r *reader[V]) appendID(dst []byte) []byte {
	if r.index == nil {
		return dst
	}
	return append(dst, r.id)
}

func (r *reader[V]) withoutID(key []byte) []byte {
	if r.index == nil {
		return key
	}
	return key[1:]
}

// span returns the range of the rows.
func (r *reader[V]) span() drey.Range {
	if r.index == nil {
		return r.bounds
	}
	span := entryRange(r.id)
	span.Start = append(span.Start, r.bounds.Start...)
	if len(r.bounds.End) > 0 {
		span.End = append([]byte{r.id}, r.bounds.End...)
	}
	return span
}

func (r *reader[V]) rows() iter.Seq2[[]byte, []byte] {
	if r.backward {
		return r.source().Backward(r.span())
	}
	return r.source().Scan(r.span())
}

// get fills in a zero record from the row with the given key.
func (r *reader[V]) get(key []byte, record *V) error {
	if !r.exists() || len(key) > maxEntryBytes {
		return drey.ErrNotFound
	}
	value, err := r.source().Get(key)
	if err != nil {
		return err
	}
	_, err = r.load(key, value, record)
	if errors.Is(err, errLapsed) {
		return drey.ErrNotFound
	}
	return err
}

// errLapsed is for an entry to pass over. It lapsed with its record, which has since
// been merged away or replaced, and is back only because the clock was set back.
var errLapsed = errors.New("records: the entry has lapsed")

// load fills in a zero record from a row, and returns its stored bytes. It makes sure
// that the record has the entry that led to it, so that no query gives a wrong one.
func (r *reader[V]) load(key, value []byte, record *V) (data []byte, err error) {
	if r.index == nil {
		return value, r.table.decode(key, value, record)
	}
	data, err = r.records.Get(value)
	if err != nil && (isNotFound(err) || errors.Is(err, drey.ErrKeySize)) {
		return nil, r.explainStray(key, value)
	}
	if err != nil {
		return nil, err
	}
	if err := r.table.decode(value, data, record); err != nil {
		return data, err
	}
	r.listEntries(&r.old, value, *record)
	if !r.old.has(key) {
		return nil, r.explainStray(key, value)
	}
	return data, nil
}

func (r *reader[V]) listEntries(list *entryList, key []byte, record V) {
	list.reset()
	_ = r.index.addEntries(list, r.id, key, record) // one that is too long matches no row
	list.sort()
}

func (r *reader[V]) explainStray(entryKey, recordKey []byte) error {
	expiry, err := r.entries.Expiry(entryKey)
	switch {
	case err != nil:
		return err
	case !expiry.IsZero():
		return errLapsed
	}
	return r.index.errStale(recordKey, strayEntry)
}

// each yields the records, and those errors that a loop may go on after. It returns
// nil once yield has returned false.
func (r *reader[V]) each(yield func(V, error) bool) error {
	if !r.exists() {
		return nil
	}
	var record, zero V
	moved := map[string]string{} // from an entry's key to its record's
	for key, value := range r.rows() {
		if len(moved) > 0 && moved[string(key)] == string(value) {
			delete(moved, string(key))
			continue
		}
		record = zero
		data, err := r.load(key, value, &record)
		if errors.Is(err, errLapsed) {
			continue
		}
		if _, undecodable := errors.AsType[*DecodeError](err); undecodable {
			record = zero
			r.old.reset()
		} else if err != nil {
			return err
		}
		if r.index != nil {
			// The loop's body may end the transaction, and with it the loan of these.
			r.key = append(append(r.key[:0], key...), value...)
			r.loaded = append(r.loaded[:0], data...)
		}
		if !yield(record, err) {
			return nil
		}
		if r.index != nil {
			r.noteMoves(moved, r.key[:len(key)], r.key[len(key):])
		}
	}
	return r.checkEnd()
}

// checkEnd returns what has ended a loop early, whose body may have dropped the index.
func (r *reader[V]) checkEnd() error {
	encoded, err := r.entries.Get(schemaKey)
	if err != nil || r.index == nil {
		return err
	}
	now, err := r.table.bind(encoded)
	if err == nil && !now.declared[r.index.position].ready() {
		err = r.index.errNotBuilt()
	}
	return err
}

// noteMoves adds to moved the entries ahead of place that the record with the given key
// has gained since it was loaded. Without that, a loop that raises each record's key
// in the index would meet the record again, and raise it for ever.
func (r *reader[V]) noteMoves(moved map[string]string, place, key []byte) {
	data, err := r.records.Get(key)
	if err != nil || bytes.Equal(data, r.loaded) {
		return // a failure is found again at the end of the loop
	}
	var record V
	if r.table.codec.Decode(data, &record) != nil {
		return
	}
	r.listEntries(&r.wanted, key, record)
	for _, e := range r.wanted.entries {
		if ahead := bytes.Compare(e.key, place) > 0 != r.backward; ahead && !r.old.has(e.key) {
			moved[string(e.key)] = string(key)
		}
	}
}
