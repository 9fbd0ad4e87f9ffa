// Package memtable holds recent rows in memory, for one writer and any number
// of readers, none of whom ever waits.
//
// Invariants:
//
//  1. Rows are appended to an arena and never change, so a row's place in the
//     arena, its ref, is also its age. A Snapshot is the arena's end at one
//     moment, and ignores every row past it.
//  2. Each key has one entry in the hash index and one in the ordered index.
//     Both name its first row, which links to its newest, which links back
//     through the older ones (versions.go).
//  3. The writer fills memory that no reader can reach yet, then publishes it
//     with one atomic store.
//  4. What the writer replaces (a full hash index, a split node) it leaves as
//     it was. A reader who still holds that misses only rows past its snapshot.
package memtable

import (
	"bytes"
	"sync/atomic"

	"github.com/dreydb/drey/internal/row"
)

// Table is a memtable. Only one goroutine at a time may call its methods; the
// snapshots that it hands out are for any number.
type Table struct {
	seed     uint64
	arena    arena
	hashed   hashIndex
	ordered  orderedIndex
	deletes  *fragment
	expiring bool
	totals   totals

	bytes       atomic.Int64
	deleteBytes int64
	pinholes    int // left until the next range delete
}

// New returns an empty memtable with room in its hash index for so many keys.
func New(seed uint64, expectedKeys int) *Table {
	t := &Table{seed: seed}
	t.hashed.resize(expectedKeys)
	t.ordered.arena = &t.arena
	t.ordered.root.Store(t.ordered.newLeaf())
	return t
}

// Keys returns the number of distinct keys.
func (t *Table) Keys() int { return t.hashed.keys }

// Bytes returns the memory that the table holds. Any goroutine may call it.
func (t *Table) Bytes() int64 { return t.bytes.Load() }

// Apply adds well-formed rows, as the log and write sets encode them.
func (t *Table) Apply(encoded []byte) {
	var one [1]pending
	if one[0].Decode(encoded) == len(encoded) { // which spares most commits clearing a whole group
		t.applyInGroups(encoded, one[:])
	} else {
		t.applyInGroups(encoded, make([]pending, groupRows))
	}
}

func (t *Table) applyInGroups(encoded []byte, group []pending) {
	for len(encoded) > 0 {
		count := 0
		for ; count < len(group) && len(encoded) > 0; count++ {
			p := &group[count]
			size := p.Decode(encoded)
			if size == 0 {
				panic("memtable: malformed row")
			}
			p.encoded, encoded = encoded[:size], encoded[size:]
			p.hash = row.Hash(t.seed, p.Key)
			t.hashed.prefetch(p.hash)
		}
		t.ordered.findLeaves(group[:count])
		for i := range group[:count] {
			if p := &group[i]; p.Kind.IsRange() {
				t.deleteSpan(p.Span().Clone())
			} else {
				t.add(p)
			}
		}
	}
	t.bytes.Store(t.arena.bytes + t.hashed.bytes() + t.ordered.bytes + t.deleteBytes)
}

// Rows are added in groups, so that their cache misses overlap.
const groupRows = 16

// pending is a row on its way in.
type pending struct {
	row.Row
	encoded []byte
	hash    uint64
	leaf    *node // where its key belonged before the group was added
	tie     tie   // in that leaf as it then was, or zero if no head was compared
}

func (t *Table) add(p *pending) {
	t.expiring = t.expiring || p.Kind.Expires()
	t.totals.count(&p.Row, 1)
	if slot, first := t.hashed.probe(&t.arena, p.Key, p.hash); first == 0 {
		added := t.arena.append(p.encoded, 0)
		t.hashed.insert(slot, p.hash, added)
		t.ordered.insert(p, added)
	} else {
		var replaced row.Row
		replaced.Decode(t.arena.row(t.arena.newest(first)))
		t.totals.count(&replaced, -1)
		t.arena.appendVersion(first, p.encoded)
	}
	if f := t.deletes.find(p.Key); f != nil && !f.refilled {
		t.refill(f, p.Key)
	}
}

// refill notes a new row inside a deleted span. The first few get a fragment
// each, so that a queue which drains and fills again can still jump over its
// past. A bulk reload soon gives up on the rest of the span.
func (t *Table) refill(f *fragment, key []byte) {
	span := f.span
	if t.pinholes > 0 {
		t.pinholes--
		span = row.Point(key)
	}
	t.deletes = t.deletes.with(span, f.at, true)
}

func (t *Table) deleteSpan(s row.Span) {
	if !s.Empty() {
		t.deletes = t.deletes.with(s, t.arena.end(), false)
		t.pinholes = pinholesPerDelete
		t.deleteBytes += DeleteCostBytes + int64(len(s.Start)+len(s.End))
	}
}

// Snapshot is a memtable as it was at one moment. The zero value is empty.
type Snapshot struct {
	table   *Table
	end     ref
	keys    int32 // with bytes, its totals
	bytes   int64
	deletes *fragment
	// Expiring reports whether any row has an expiry.
	Expiring bool
}

// Snapshot returns the table as it is now.
func (t *Table) Snapshot() Snapshot {
	if t.hashed.keys == 0 && t.deletes == nil {
		return Snapshot{}
	}
	return Snapshot{table: t, end: t.arena.end(), keys: t.totals.keys, bytes: t.totals.bytes, deletes: t.deletes, Expiring: t.expiring}
}

// Empty reports whether the snapshot holds no row and no range delete.
func (s *Snapshot) Empty() bool { return s.table == nil }

// Table returns the memtable, or nil if s is empty.
func (s *Snapshot) Table() *Table { return s.table }

// Get looks for key, whose row.Hash is hash, and points found at its row. A
// key under a range delete is found as a tombstone.
func (s *Snapshot) Get(key []byte, hash uint64, found *row.Row) bool {
	if s.table == nil {
		return false
	}
	var version ref
	if first := s.table.hashed.find(&s.table.arena, key, hash); first != 0 {
		version = s.version(first)
	}
	if f := s.deletes.find(key); f != nil && version < f.at {
		*found = row.Row{Kind: row.Tombstone}
		return true
	}
	return version != 0 && found.Decode(s.table.arena.row(version)) > 0
}

// version returns the newest row of a key that the snapshot sees, or 0.
func (s *Snapshot) version(first ref) ref {
	if first >= s.end {
		return 0
	}
	version := s.table.arena.newest(first)
	if version >= s.end {
		version, _ = s.table.arena.versionBefore(version, s.end)
	}
	return version
}

// Deletes returns the range deletes that hide older data, or nil.
func (s *Snapshot) Deletes() row.Deletes {
	if s.deletes == nil {
		return nil
	}
	return s.deletes
}

// hasKey is asked of a row whose key has much the same hash. A mismatch is so rare
// that the row can be verified, and so an alteration that hides a key is noticed.
func (a *arena) hasKey(at ref, key []byte) bool {
	if bytes.Equal(a.key(at), key) {
		return true
	}
	if !a.intact(at) {
		a.altered.Store(true)
	}
	return false
}
