// Package streamsize bounds the size of a store's stream from above, without reading its rows.
//
// Each row has a cost, which is at least what the stream spends on it. Every bound is at
// least the sum of the costs of the live rows. So taking the cost of a live row off a bound,
// as the row is deleted or replaced, leaves a bound.
package streamsize

import (
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// State is the committed rows of a store, at one moment.
type State struct {
	Active, Frozen memtable.Snapshot
	Tree           *tree.Tree
	// Now is when expiry is judged, in Unix milliseconds.
	Now int64
	// Seed is that of row.Hash.
	Seed uint64
	// WholeBytes is the size of the largest value that a narrow stream may have.
	WholeBytes int64
}

// Bound is at least what a stream holds.
type Bound struct {
	// Bytes is the size of the records, in a narrow stream.
	Bytes, Keys int64
	// Wide is set if the stream may not be narrow.
	Wide bool
}

// Plus returns the sum of two bounds.
func (b Bound) Plus(other Bound) Bound {
	return Bound{b.Bytes + other.Bytes, b.Keys + other.Keys, b.Wide || other.Wide}
}

// PaddedBytes returns the least size that is sure to do for a padded stream.
func (b Bound) PaddedBytes() int64 {
	if b.Wide {
		b.Bytes += b.Keys * stream.WideningBytes
	}
	return stream.PaddedBytes(b.Bytes)
}

// A section is rows that each cost their key and value, and the same amount more or less.
// Rows of no section, such as history, are not in the stream.
type section struct {
	span     row.Span
	overhead int64
}

func (s section) cost(totals table.Totals) int64 { return totals.Bytes + totals.Keys*s.overhead }

// mostOverhead is that of the costliest section.
const mostOverhead = stream.KeyBytes - 1

// sections are in order. The stream has neither the catalog's prefixes nor buckets' numbers.
var sections = func() []section {
	const catalogPrefix, leastNumber = 2, 1
	var children, keys []section
	// Each series has numbers of one size, or in the last of at least that size.
	firsts := []catalog.Bucket{catalog.Root, 0xF0, 1 << 8, 1 << 16, 1<<64 - 1}
	for i, first := range firsts[:len(firsts)-1] {
		end, size := firsts[i+1], int64(first.Size())
		children = append(children, section{
			row.Span{Start: first.ChildKey(""), End: end.ChildKey("")}, stream.ChildBytes - catalogPrefix - size - leastNumber,
		})
		keys = append(keys, section{row.Span{Start: first.Append(nil), End: end.Append(nil)}, stream.KeyBytes - size})
	}
	sequences := section{
		row.Span{Start: catalog.Root.SequenceKey(), End: firsts[len(firsts)-1].SequenceKey()}, stream.SequenceBytes - catalogPrefix - leastNumber,
	}
	return append(append(children, sequences), keys...)
}()
