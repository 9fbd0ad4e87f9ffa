package check

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// locate adds to an error about damage which of the user's keys it affects.
func (c *checker) locate(err error, span row.Span) error {
	if !errors.Is(err, seal.ErrCorrupt) {
		return err
	}
	return fmt.Errorf("%w (it affects %s)", err, c.describe(span))
}

// locateInTable is locate for a table that failed its Check.
func (c *checker) locateInTable(err error, damaged *table.Table) error {
	if !errors.Is(err, seal.ErrCorrupt) {
		return err
	}
	var all, unreadable row.Spans
	for s := range c.tree.Slices() {
		if s.Table == damaged {
			all, unreadable = append(all, s.Span), append(unreadable, gaps(s)...)
		}
	}
	if len(unreadable) == 0 {
		return fmt.Errorf("%w (the file serves %s, all of which salvage can read)", err, c.describe(hull(all)))
	}
	return c.locate(err, hull(unreadable))
}

func gaps(s *tree.Slice) (spans row.Spans) {
	for _, gap := range s.Table.Salvage(s.Span) {
		if gap != nil {
			spans = append(spans, gap.Span)
		}
	}
	return spans
}

// hull returns the least span that covers a sorted list.
func hull(list row.Spans) row.Span {
	return row.Span{Start: list[0].Start, End: list[len(list)-1].End}
}

// describe says what a span of rows is to the user.
func (c *checker) describe(span row.Span) string {
	const inCatalog = "buckets' names and sequences"
	first, start := catalog.Split(span.Start)
	last, end := catalog.Split(span.End)
	from, to := describeBound(start, "from", "after"), describeBound(end, "before", "through")
	switch {
	case catalog.Upkeep.Covers(span):
		return "only the history"
	case last == 0:
		return inCatalog
	case first == 0:
		return fmt.Sprintf("%s, the keys %s in %s, and all keys of buckets made before it", inCatalog, to, c.describeBucket(last))
	case bytes.Equal(span.End, row.Successor(span.Start)):
		return fmt.Sprintf("key %.64q in %s", start, c.describeBucket(first))
	case first == last:
		return fmt.Sprintf("the keys %s and %s in %s", from, to, c.describeBucket(first))
	}
	return fmt.Sprintf("the keys %s in %s, %s in %s, and all keys of buckets made in between",
		from, c.describeBucket(first), to, c.describeBucket(last))
}

// describeBound says that a bound is at a key, or else just past one.
func describeBound(bound []byte, at, past string) string {
	if key, ok := bytes.CutSuffix(bound, []byte{0}); ok && len(key) > 0 {
		return fmt.Sprintf("%s %.64q", past, key)
	}
	return fmt.Sprintf("%s %.64q", at, bound)
}

// describeBucket gives a bucket's path or, if that cannot be read, its number.
func (c *checker) describeBucket(number catalog.Bucket) string {
	const maxDepth = 1 << 10 // a damaged catalog may have a cycle
	if number == catalog.Root {
		return "the root bucket"
	}
	var names []string
	for at := number; at != catalog.Root; {
		parent, name := c.placeOf(at)
		if name == "" || len(names) == maxDepth {
			return fmt.Sprintf("bucket number %d, which is deleted or has lost its name", number)
		}
		names, at = append(names, fmt.Sprintf("%.64q", name)), parent
	}
	slices.Reverse(names)
	return "bucket " + strings.Join(names, "/")
}

// placeOf returns a bucket's parent and its name there. The catalog may be damaged
// too, and the name is then empty.
func (c *checker) placeOf(bucket catalog.Bucket) (parent catalog.Bucket, name string) {
	stored, _ := c.rows.Get(bucket.ParentKey(), table.Lazy)
	parent, err := catalog.Parse(stored)
	if err != nil {
		return 0, ""
	}
	children := parent.Children()
	_ = c.rows.Each(children, table.Lazy, func(r *row.Row) bool {
		if stored, _ := c.rows.Value(r); bytes.Equal(stored, bucket.Append(nil)) {
			name = string(r.Key[len(children.Start):])
		}
		return name == ""
	})
	return parent, name
}
