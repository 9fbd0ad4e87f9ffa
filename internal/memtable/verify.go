package memtable

import (
	"fmt"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
)

// ErrAltered means that a row has changed since it was added.
var ErrAltered = fmt.Errorf("%w: a row in memory has changed since it was written; "+
	"bytes that a transaction lends are read-only", seal.ErrCorrupt)

// StrictIterator is the row.Iterator for whatever gives rows a new checksum.
// Rows are lent to users, who may write to them by mistake. So it copies each
// one, verifies the copy, and fails with ErrAltered. A row's bytes are valid
// only until the next move.
type StrictIterator struct {
	position Iterator
	row      row.Row
	copies   [2][]byte // of this row and the one before
	last     []byte    // the key before, or nil after a seek
	skipping *fragment // has had its tombstone, and holds nothing that is not hidden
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

func (it *StrictIterator) seek(key []byte) {
	it.position.seek(key)
	it.last, it.skipping = nil, nil
}

// advance steps over a deleted span and never jumps, since a jump would search
// among keys that it has not verified.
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
		deleted := it.position.snapshot.deletes.find(it.row.Key)
		if deleted == nil || version >= deleted.at {
			return &it.row
		}
		if deleted != it.skipping {
			if !deleted.refilled {
				it.skipping = deleted
			}
			it.row.Payload, it.row.Kind = nil, row.Tombstone
			return &it.row
		}
	}
	return nil
}

// load copies a row, and reports whether it is intact. The indexes are built on
// each key's first row, so that is verified too. A key that was altered and put
// back may have misled them meanwhile, which shows as keys out of order.
func (it *StrictIterator) load(first, version ref, direction int) bool {
	a := &it.position.snapshot.table.arena
	if first != version && checksum(a.encoded(first)) != a.checksum(first) {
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
