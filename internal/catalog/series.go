package catalog

import (
	"iter"

	"github.com/dreydb/drey/internal/row"
)

// Series is the buckets with every number from First to Last. Their keys lie together,
// and so do their rows of each kind in the catalog.
type Series struct{ First, Last Bucket }

// FirstSeries returns the longest series that sorted buckets start with. There must be
// at least one.
func FirstSeries(sorted []Bucket) Series {
	s := Series{sorted[0], sorted[0]}
	for _, next := range sorted[1:] {
		if next != s.Last+1 {
			break
		}
		s.Last = next
	}
	return s
}

// EachSeries yields the fewest series that make up sorted buckets.
func EachSeries(sorted []Bucket) iter.Seq[Series] {
	return func(yield func(Series) bool) {
		for rest := sorted; len(rest) > 0; {
			s := FirstSeries(rest)
			if !yield(s) {
				return
			}
			rest = rest[s.Len():]
		}
	}
}

// Len returns the number of buckets.
func (s Series) Len() int { return int(s.Last-s.First) + 1 }

// Whole returns the span that deleting the buckets removes.
func (s Series) Whole() row.Span {
	return row.Span{Start: s.First.Append(nil), End: (s.Last + 1).Append(nil)}
}

// Children returns the span of the buckets' ChildKeys.
func (s Series) Children() row.Span {
	return row.Span{Start: s.First.ChildKey(""), End: (s.Last + 1).ChildKey("")}
}
