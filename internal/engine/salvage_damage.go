package engine

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Damage is documented where the public package repeats it.
type Damage struct {
	Kind       DamageKind
	Bucket     []string
	Start, End []byte
	File       string
	Err        error
}

// DamageKind is documented where the public package repeats it.
type DamageKind int

// The kinds of damage.
const (
	KeysLost DamageKind = iota + 1
	KeysStale
	CommitsLost
	BucketsStale
	BucketRenamed
)

// report turns the losses into damage to the buckets that the target has.
func (s *salvage) report() []Damage {
	damage := s.lostLogs
	numbers := slices.Sorted(maps.Keys(s.buckets.all))
	slices.SortStableFunc(s.losses, func(a, b *loss) int { return bytes.Compare(a.span.Start, b.span.Start) })
	for _, lost := range s.losses {
		d := Damage{Kind: BucketsStale, File: s.source.dir.Join(lost.file), Err: lost.err}
		if lost.span.Overlaps(catalog.Span) {
			damage = append(damage, d)
		}
		if d.Kind = KeysLost; lost.stale {
			d.Kind = KeysStale
		}
		first, _ := splitKey(lost.span.Start)
		i, _ := slices.BinarySearch(numbers, first)
		for ; i < len(numbers) && lost.span.Overlaps(numbers[i].Whole()); i++ {
			d.Bucket = s.buckets.path(numbers[i])
			d.Start, d.End = userKeys(numbers[i], lost.span)
			damage = append(damage, d)
		}
	}
	for _, number := range s.buckets.orphans {
		damage = append(damage, Damage{Kind: BucketRenamed, Bucket: s.buckets.path(number)})
	}
	return damage
}

// splitKey returns the bucket that a row key starts with, or 0, and the rest.
func splitKey(key []byte) (catalog.Bucket, []byte) {
	for size := 1; size <= min(len(key), catalog.Bucket(1<<63).Size()); size++ {
		if number, err := catalog.Parse(key[:size]); err == nil {
			return number, key[size:]
		}
	}
	return 0, key
}

// userKeys returns the part of span in a bucket, where a nil side is open.
func userKeys(bucket catalog.Bucket, span row.Span) (start, end []byte) {
	prefix := bucket.Append(nil)
	if rest, ok := bytes.CutPrefix(span.Start, prefix); ok {
		start = bytes.Clone(rest)
	}
	if rest, ok := bytes.CutPrefix(span.End, prefix); ok {
		end = bytes.Clone(rest)
	}
	return start, end
}

// locate adds to an error about damage which of the user's keys it affects.
func (t *Txn) locate(err error, span row.Span) error {
	if !errors.Is(err, seal.ErrCorrupt) {
		return err
	}
	return fmt.Errorf("%w (it affects %s)", err, t.describe(span))
}

// locateInTable is locate for a table of the view that failed its Check.
func (t *Txn) locateInTable(err error, damaged *table.Table) error {
	if !errors.Is(err, seal.ErrCorrupt) {
		return err
	}
	var all, unreadable row.Spans
	for s := range t.view.tree().Slices() {
		if s.Table == damaged {
			all, unreadable = append(all, s.Span), append(unreadable, gaps(s)...)
		}
	}
	if len(unreadable) == 0 {
		return fmt.Errorf("%w (the file serves %s, all of which salvage can read)", err, t.describe(hull(all)))
	}
	return t.locate(err, hull(unreadable))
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
func (t *Txn) describe(span row.Span) string {
	const inCatalog = "buckets' names and sequences"
	first, start := splitKey(span.Start)
	last, end := splitKey(span.End)
	from, to := describeBound(start, "from", "after"), describeBound(end, "before", "through")
	switch {
	case last == 0:
		return inCatalog
	case first == 0:
		return fmt.Sprintf("%s, the keys %s in %s, and all keys of buckets made before it", inCatalog, to, t.describeBucket(last))
	case bytes.Equal(span.End, row.Successor(span.Start)):
		return fmt.Sprintf("key %.64q in %s", start, t.describeBucket(first))
	case first == last:
		return fmt.Sprintf("the keys %s and %s in %s", from, to, t.describeBucket(first))
	}
	return fmt.Sprintf("the keys %s in %s, %s in %s, and all keys of buckets made in between",
		from, t.describeBucket(first), to, t.describeBucket(last))
}

// describeBound says that a bound is at a key, or else just past one.
func describeBound(bound []byte, at, past string) string {
	if key, ok := bytes.CutSuffix(bound, []byte{0}); ok && len(key) > 0 {
		return fmt.Sprintf("%s %.64q", past, key)
	}
	return fmt.Sprintf("%s %.64q", at, bound)
}

// describeBucket gives a bucket's path or, if that cannot be read, its number.
func (t *Txn) describeBucket(number catalog.Bucket) string {
	if number == catalog.Root {
		return "the root bucket"
	}
	defer func() { t.err = nil }() // the catalog may be damaged too
	var names []string
	for at := number; at != catalog.Root; {
		stored, _ := t.Get(at.ParentKey())
		parent, err := catalog.Parse(stored)
		depth, children := len(names), parent.Children()
		if err == nil {
			t.Scan(children, len(children.Start), Forward, func(name, child []byte) bool {
				if bytes.Equal(child, at.Append(nil)) {
					names = append(names, fmt.Sprintf("%.64q", name))
				}
				return len(names) == depth
			})
		}
		if at = parent; len(names) == depth {
			return fmt.Sprintf("bucket number %d, which is deleted or has lost its name", number)
		}
	}
	slices.Reverse(names)
	return "bucket " + strings.Join(names, "/")
}
