package tree

import (
	"math/bits"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// settledIndex takes a Get to its table in a tree that is one run of whole tables. It
// compares numbers, with no branch to mispredict, where the run's own search compares keys.
type settledIndex struct {
	run *Run
	// The tables are parted by the ends of all but the last. Those start with prefix,
	// and heads has row.Head of the rest of each.
	prefix []byte
	heads  []uint64
}

// newSettledIndex returns nil unless the runs are settled.
func newSettledIndex(runs []*Run) *settledIndex {
	if len(runs) != 1 || len(runs[0].Deletes) > 0 {
		return nil
	}
	slices := runs[0].Slices
	x, last := &settledIndex{run: runs[0], heads: make([]uint64, len(slices)-1)}, len(slices)-1
	x.prefix = slices[0].Span.Start[:row.SharedPrefix(slices[0].Span.Start, slices[last].Span.End)]
	for i := range slices {
		end := slices[i].Span.End
		if slices[i].Share < 1 || len(end) < len(x.prefix) {
			return nil
		}
		if i < last {
			x.heads[i] = row.Head(end[len(x.prefix):])
		}
	}
	return x
}

// tableFor returns the only table that may hold key, or nil. A table's hash index
// refuses a key that lies outside it by itself.
func (x *settledIndex) tableFor(key []byte) *table.Table {
	if len(key) < len(x.prefix) || len(x.prefix) > 0 && string(key[:len(x.prefix)]) != string(x.prefix) {
		return nil
	}
	head, low := row.Head(key[len(x.prefix):]), 0
	for size := len(x.heads); size > 0; size /= 2 {
		_, less := bits.Sub64(x.heads[low+(size-1)/2], head, 0)
		low += (size + 1) / 2 & -int(less)
	}
	if low < len(x.heads) && x.heads[low] == head {
		return x.run.tableFor(key)
	}
	return x.run.Slices[low].Table
}
