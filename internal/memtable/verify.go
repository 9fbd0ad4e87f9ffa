package memtable

import (
	"fmt"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
)

// ErrAltered means that a row has changed since it was added.
var ErrAltered = fmt.Errorf("%w: a row in memory has changed since it was written; "+
	"bytes that a transaction lends are read-only", seal.ErrCorrupt)

// MarkAltered makes every StrictIterator of the table fail from its next seek on.
// Any goroutine may call it.
func (t *Table) MarkAltered() { t.arena.altered.Store(true) }

// StrictIterator is the row.Iterator for whatever gives rows a new checksum.
// Rows are lent to users, who may write to them by mistake. So it copies each
// one, verifies the copy, and fails with ErrAltered. A row's bytes are valid
// only until the next move.
//
// A walk from the empty key visits every row, and so finds any alteration. After
// a seek to another key it finds those among the rows that it passes, but not a
// row that an altered key made the index put elsewhere.
type StrictIterator struct {
	position Iterator
	row      row.Row
	copies   [2][]byte // of this row and the one before
	last     []byte    // the key before, or nil after a seek
	skipping *fragment // has had its tombstone, and holds nothing that is not hidden
	whole    bool      // the walk began at the empty key, and so may not jump
	err      error
}

// NewStrictIterator returns an iterator over a snapshot that is not empty.
func NewStrictIterator(s Snapshot) *StrictIterator {
	return &StrictIterator{position: Iterator{snapshot: s}}
}

// Err returns ErrAltered, or nil.
func (it *StrictIterator) Err() error { return it.err }

// SeekGE moves to the first row at or after key.
func (it *StrictIterator) SeekGE(key []byte) *row.Row {
	it.seek(key)
	it.position.position--
	return it.advance(1)
}

// SeekLT moves to the last row before key.
func (it *StrictIterator) SeekLT(key []byte) *row.Row {
	it.seek(key)
	return it.advance(-1)
}

// Next moves to the following row.
func (it *StrictIterator) Next() *row.Row { return it.advance(1) }

// Prev moves to the preceding row.
func (it *StrictIterator) Prev() *row.Row { return it.advance(-1) }

// seek verifies the rows on both sides of key. The search compared keys that may be
// altered, but if those two are intact and on their own sides, it has gone right.
func (it *StrictIterator) seek(key []byte) {
	it.position.seek(key, 1)
	it.last, it.skipping, it.whole = nil, nil, len(key) == 0
	table := it.position.snapshot.table
	if table.arena.altered.Load() {
		it.err = ErrAltered
	}
	for _, direction := range [...]int{-1, 1} {
		neighbour := it.position
		if direction > 0 {
			neighbour.position--
		}
		first, _ := neighbour.step(direction)
		if first != 0 && (!table.arena.intact(first) || row.Less(table.arena.key(first), key) != (direction < 0)) {
			it.err = ErrAltered
		}
	}
}

func (it *StrictIterator) advance(direction int) *row.Row {
	for it.err == nil {
		first, version := it.position.step(direction)
		if version == 0 {
			break
		}
		if !it.load(first, version, direction) {
			it.err = ErrAltered
			break
		}
		switch deleted := it.position.snapshot.deletes.find(it.row.Key); {
		case deleted == nil || version >= deleted.at:
			return &it.row
		case deleted != it.skipping:
			if !deleted.refilled {
				it.skipping = deleted
			}
			it.row.Payload, it.row.Kind = nil, row.Tombstone
			return &it.row
		case it.whole:
		case direction > 0:
			return it.SeekGE(deleted.span.End)
		default:
			return it.SeekLT(deleted.span.Start)
		}
	}
	return nil
}

// load copies a row, and reports whether it is intact. The indexes are built on
// each key's first row, so that is verified too. A key that was altered and put
// back may have misled them meanwhile, which shows as keys out of order.
func (it *StrictIterator) load(first, version ref, direction int) bool {
	a := &it.position.snapshot.table.arena
	if first != version && !a.intact(first) {
		return false
	}
	copied := append(it.copies[1][:0], a.encoded(version)...)
	it.copies[0], it.copies[1] = copied, it.copies[0]
	if checksum(copied) != a.checksum(version) {
		return false
	}
	it.row.Decode(copied)
	before, after := it.last, it.row.Key
	if direction < 0 {
		before, after = after, before
	}
	ordered := it.last == nil || row.Less(before, after)
	it.last = it.row.Key
	return ordered
}
