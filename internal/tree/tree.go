// Package tree is the store's tables, arranged in runs by age: how to read
// through them, how to merge them, and when to.
//
// Invariants:
//
//  1. A Tree and its runs never change. A change makes a new Tree.
//  2. Runs are listed newest first, and a key's newest row is the one that
//     counts. Rows carry no sequence numbers: position is age.
//  3. A run's slices are sorted and disjoint, and so are its range deletes,
//     which hide rows of older runs only.
//  4. A table's slices all lie in one run. Its rows outside them were merged
//     elsewhere, and are never looked at again.
package tree

import (
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Slice is the part of a table that is in force. A merge takes keys out of a
// table by narrowing its slice, so it can stop at any key and rewrites nothing
// beyond its span.
type Slice struct {
	Table *table.Table
	// Span starts at a row, and ends just after one.
	Span row.Span
	// Share estimates how much of the table the slice is: 1 only if it is all.
	Share float32
	// Hides estimates the bytes of older runs that its rows make garbage.
	Hides int64
}

func (s *Slice) part(ofTable int64) int64 { return int64(float64(ofTable) * float64(s.Share)) }

// Bytes estimates the bytes of table that merging the slice would read.
func (s *Slice) Bytes() int64 { return s.part(s.Table.FileBytes) }

// weight is Bytes with the large values that the slice keeps alive.
func (s *Slice) weight() int64 { return s.part(s.Table.FileBytes + s.Table.ValueBytes) }

// Delete is a range delete.
type Delete struct {
	Span row.Span
	// Hides estimates the garbage in slices that it covers in part. Those that
	// it covers wholly are soon dropped, and are not counted.
	Hides int64
}

// Run is a sorted list of slices, and the range deletes of the same age.
type Run struct {
	// ID is greater in newer runs. It lasts through merges, but not through Close.
	ID      uint64
	Slices  []Slice
	Deletes []Delete
}

// Tree is a list of runs, newest first. The last is the base.
type Tree struct {
	Runs []*Run
	// Expiring reports whether any row has an expiry.
	Expiring bool

	settled *settledIndex
}

// New returns the tree of those runs that are not empty.
func New(runs ...*Run) *Tree {
	t := &Tree{Runs: make([]*Run, 0, len(runs))}
	for _, run := range runs {
		if !run.Empty() {
			t.Runs = append(t.Runs, run)
		}
	}
	for s := range t.Slices() {
		t.Expiring = t.Expiring || len(s.Table.Expiries) > 0
	}
	t.settled = newSettledIndex(t.Runs)
	return t
}

// Empty reports whether the run holds nothing.
func (r *Run) Empty() bool { return len(r.Slices) == 0 && len(r.Deletes) == 0 }

// Slices yields every slice, run by run.
func (t *Tree) Slices() iter.Seq[*Slice] {
	return func(yield func(*Slice) bool) {
		for _, run := range t.Runs {
			for i := range run.Slices {
				if !yield(&run.Slices[i]) {
					return
				}
			}
		}
	}
}

// Tables returns the set of tables that the tree uses.
func (t *Tree) Tables() map[*table.Table]bool {
	tables := make(map[*table.Table]bool)
	for s := range t.Slices() {
		tables[s.Table] = true
	}
	return tables
}

// SortedTables returns the tree's tables, in an order that is the same each time.
func (t *Tree) SortedTables() []*table.Table { return t.TablesNotIn(New()) }

// TablesNotIn returns, sorted, the tree's tables that another does not use.
func (t *Tree) TablesNotIn(other *Tree) []*table.Table {
	tables := t.Tables()
	for s := range other.Slices() {
		delete(tables, s.Table)
	}
	return slices.SortedFunc(maps.Keys(tables), table.ByNumber)
}

// Get looks for key, whose row.Hash is hash, and points found at its newest
// row. A key under a range delete is found as a tombstone. It also returns how
// many tables it looked in.
func (t *Tree) Get(key []byte, hash uint64, found *row.Row) (ok bool, probes int, err error) {
	if t.settled != nil {
		if only := t.settled.tableFor(key); only != nil {
			ok, err = only.Get(key, hash, found)
		}
		return ok, 1, err
	}
	// Runs are taken in groups, so that the cache misses of their indexes overlap.
	var tables [8]*table.Table
	for runs := t.Runs; len(runs) > 0; {
		group := runs[:min(len(runs), len(tables))]
		runs = runs[len(group):]
		for i, run := range group {
			tables[i] = run.tableFor(key)
			if tables[i] != nil && len(group) > 1 {
				tables[i].Prefetch(hash)
			}
		}
		for i, run := range group {
			if tables[i] != nil {
				probes++
				if ok, err := tables[i].Get(key, hash, found); ok || err != nil {
					return ok, probes, err
				}
			}
			if len(run.Deletes) > 0 {
				if _, deleted := run.Around(key); deleted {
					*found = row.Row{Kind: row.Tombstone}
					return true, probes, nil
				}
			}
		}
	}
	return false, probes, nil
}

// tableFor returns the table whose slice holds key, or nil.
func (r *Run) tableFor(key []byte) *table.Table {
	if i := r.firstEndingAfter(key); i < len(r.Slices) {
		// A whole table's hash index refuses a key before its start by itself.
		if s := &r.Slices[i]; s.Share == 1 && i > 0 || !row.Less(key, s.Span.Start) {
			return s.Table
		}
	}
	return nil
}

// firstEndingAfter returns the index of the slice that holds key, or else of
// the first one after it.
func (r *Run) firstEndingAfter(key []byte) int {
	low, high := 0, len(r.Slices)
	for low < high {
		if middle := (low + high) / 2; row.Less(key, r.Slices[middle].Span.End) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// slicesIn returns the slices that overlap a span that is not empty.
func (r *Run) slicesIn(span row.Span) []Slice {
	rest := r.Slices[r.firstEndingAfter(span.Start):]
	if len(rest) == 0 || row.Less(rest[len(rest)-1].Span.Start, span.End) {
		return rest
	}
	return rest[:sort.Search(len(rest), func(i int) bool { return !row.Less(rest[i].Span.Start, span.End) })]
}

func (r *Run) firstDeleteEndingAfter(key []byte) int {
	return sort.Search(len(r.Deletes), func(i int) bool { return row.Less(key, r.Deletes[i].Span.End) })
}

// deletesIn returns the range deletes that overlap a span that is not empty.
func (r *Run) deletesIn(span row.Span) []Delete {
	rest := r.Deletes[r.firstDeleteEndingAfter(span.Start):]
	return rest[:sort.Search(len(rest), func(i int) bool { return !row.Less(rest[i].Span.Start, span.End) })]
}

// Around implements row.Deletes.
func (r *Run) Around(key []byte) (row.Span, bool) {
	gap, i := row.All, r.firstDeleteEndingAfter(key)
	if i < len(r.Deletes) {
		if r.Deletes[i].Span.Contains(key) {
			return r.Deletes[i].Span, true
		}
		gap.End = r.Deletes[i].Span.Start
	}
	if i > 0 {
		gap.Start = r.Deletes[i-1].Span.End
	}
	return gap, false
}

// NextStart returns the first key, from key on, at which a slice or a range delete
// starts, or else row.MaxKey.
func (t *Tree) NextStart(key []byte) []byte {
	next := row.MaxKey
	for _, run := range t.Runs {
		if i := sort.Search(len(run.Slices), func(i int) bool { return !row.Less(run.Slices[i].Span.Start, key) }); i < len(run.Slices) {
			next = row.Min(next, run.Slices[i].Span.Start)
		}
		if i := sort.Search(len(run.Deletes), func(i int) bool { return !row.Less(run.Deletes[i].Span.Start, key) }); i < len(run.Deletes) {
			next = row.Min(next, run.Deletes[i].Span.Start)
		}
	}
	return next
}

// holdsAny reports whether any slice of the runs overlaps span.
func holdsAny(runs []*Run, span row.Span) bool {
	for _, run := range runs {
		if i := run.firstEndingAfter(span.Start); i < len(run.Slices) && row.Less(run.Slices[i].Span.Start, span.End) {
			return true
		}
	}
	return false
}
