package records

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/dreydb/drey/tuple"
)

// An entry is a row that leads from a key in an index to a record. Its key is the
// index's id, the key in the index and, unless that is unique, the record's key. Its
// value is the record's key, and it has the record's expiry.
type entry struct {
	key []byte
	// position is the place of its index in the declaration.
	position int
}

func compareEntries(a, b entry) int { return bytes.Compare(a.key, b.key) }

// An entryList has the entries of one record, in order, in memory that it reuses.
type entryList struct {
	entries []entry
	buf     []byte

	// These describe the entries that are being added.
	id       byte
	position int
	suffix   []byte
	// longest is the size of the longest key in the index.
	longest int
}

func (l *entryList) reset() { l.entries, l.buf = l.entries[:0], l.buf[:0] }

// next returns what to append a key in the index to, for add.
func (l *entryList) next() []byte { return append(l.buf, l.id) }

func (l *entryList) add(extended []byte) {
	start := len(l.buf)
	l.longest = max(l.longest, len(extended)-start-1)
	l.buf = append(extended, l.suffix...)
	l.entries = append(l.entries, entry{l.buf[start:], l.position})
}

func (l *entryList) sort() {
	if len(l.entries) < 2 {
		return
	}
	slices.SortFunc(l.entries, compareEntries)
	l.entries = slices.CompactFunc(l.entries, func(a, b entry) bool { return bytes.Equal(a.key, b.key) })
}

// has needs a list that is sorted.
func (l *entryList) has(key []byte) bool {
	if len(l.entries) == 1 {
		return bytes.Equal(l.entries[0].key, key)
	}
	_, found := slices.BinarySearchFunc(l.entries, entry{key: key}, compareEntries)
	return found
}

// addEntries adds a record's entries in the index, which has the given id. It adds
// them even if one is too long to store, and then returns an error.
func (x *index[V]) addEntries(list *entryList, id byte, key []byte, record V) error {
	if x.Partial && !x.includes(record) {
		return nil
	}
	list.id, list.position, list.suffix, list.longest = id, x.position, key, 0
	if x.Unique {
		list.suffix = nil
	}
	x.addKeys(list, record)
	if list.longest > maxKeyBytes {
		return keySizeError{fmt.Sprintf("record %s in %v", tuple.Format(key), x), list.longest}
	}
	return nil
}

// listEntries fills list with a record's entries in those of the indexes that have an
// id. Like addEntries, it lists them all even if it returns an error.
func (t *table[V]) listEntries(list *entryList, indexes []storedIndex, key []byte, record V) (err error) {
	list.reset()
	for position, stored := range indexes {
		if stored.ID == 0 {
			continue
		}
		if tooLong := t.indexes[position].addEntries(list, stored.ID, key, record); tooLong != nil {
			err = tooLong
		}
	}
	list.sort()
	return err
}

// holder returns the key of the record that an entry leads to, or nil if there is no
// such entry.
func (s stored) holder(e entry) ([]byte, error) {
	if !s.exists() || len(e.key) > maxEntryBytes {
		return nil, nil
	}
	key, err := s.entries.Get(e.key)
	if isNotFound(err) {
		return nil, nil
	}
	return key, err
}

const maxEntryBytes = 1 + 2*maxKeyBytes

// checkUnique returns an error if an entry is of a unique index, and is another record's.
func (t *table[V]) checkUnique(s stored, e entry, key []byte) error {
	x := t.indexes[e.position]
	if !x.Unique {
		return nil
	}
	holder, err := s.holder(e)
	if err != nil || holder == nil || bytes.Equal(holder, key) {
		return err
	}
	return &UniqueError{Table: t.name, Index: x.Name, Key: bytes.Clone(e.key[1:]), Holder: bytes.Clone(holder), Refused: bytes.Clone(key)}
}

// errStale is for an index that disagrees with the record that has the given key.
func (x *index[V]) errStale(key []byte, fault string) error {
	return fmt.Errorf("%w: %v %s record %s; if its function has changed, change its Version and call Build",
		ErrMismatch, x, fault, tuple.Format(key))
}

// The faults of a stale index.
const (
	lacksEntry  = "lacks an entry for"
	strayEntry  = "has a stray entry for"
	otherExpiry = "has the wrong expiry for"
)
