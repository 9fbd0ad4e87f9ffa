package tree

import (
	"bytes"
	"slices"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Replace returns the tree with a step's output in place of its input. Since
// the step began, the tree may only have gained newer runs.
func (t *Tree) Replace(out *Step) (*Tree, error) {
	merged, older := t.split(out.Newest, out.Oldest)
	runs := slices.Clone(t.Runs[:len(t.Runs)-len(merged)-len(older)])
	for i, newer := range runs {
		runs[i] = newer.chargeDeletes(merged, out.Span)
	}
	for _, run := range merged {
		rest, err := run.without(out.Span)
		if err != nil {
			return nil, err
		}
		runs = append(runs, rest)
	}
	if len(runs) == 0 || runs[len(runs)-1].ID != out.Oldest {
		runs = append(runs, &Run{ID: out.Oldest})
	}
	oldest := runs[len(runs)-1]
	oldest.Slices = slices.Insert(oldest.Slices, oldest.firstEndingAfter(out.Span.Start), out.Run.Slices...)
	oldest.Deletes = slices.Insert(oldest.Deletes, oldest.firstDeleteEndingAfter(out.Span.Start), out.Run.Deletes...)
	return New(append(runs, older...)...), nil
}

// chargeDeletes returns the run with its range deletes charged for the slices that
// they wholly cover, if a merge of older runs over span is about to fuse those
// into tables that can no longer be dropped unread.
func (r *Run) chargeDeletes(merged []*Run, span row.Span) *Run {
	if len(r.deletesIn(span)) == 0 {
		return r
	}
	charged := &Run{ID: r.ID, Slices: r.Slices, Deletes: slices.Clone(r.Deletes)}
	for _, older := range merged {
		for _, s := range older.slicesIn(span) {
			if over := charged.deletesIn(s.Span); len(over) > 0 && over[0].Span.Covers(s.Span) {
				over[0].Hides += s.weight()
			}
		}
	}
	return charged
}

// without returns a copy of the run with nothing left in span.
func (r *Run) without(span row.Span) (*Run, error) {
	rest := &Run{ID: r.ID}
	for _, s := range r.Slices {
		if !s.Span.Overlaps(span) {
			rest.Slices = append(rest.Slices, s)
			continue
		}
		for _, side := range outside(s.Span, span) {
			narrow, ok, err := s.narrowed(side)
			if err != nil {
				return nil, err
			}
			if ok {
				rest.Slices = append(rest.Slices, narrow)
			}
		}
	}
	for _, deleted := range r.Deletes {
		if !deleted.Span.Overlaps(span) {
			rest.Deletes = append(rest.Deletes, deleted)
			continue
		}
		for _, side := range outside(deleted.Span, span) {
			rest.Deletes = append(rest.Deletes, Delete{Span: side.Clone(), Hides: deleted.Hides / 2})
		}
	}
	return rest, nil
}

// outside returns what is left of s on each side of a span that overlaps it.
func outside(s, hole row.Span) []row.Span {
	sides := []row.Span{{Start: s.Start, End: hole.Start}, {Start: hole.End, End: s.End}}
	return slices.DeleteFunc(sides, row.Span.Empty)
}

// narrowed returns the slice's rows in span, if there are any.
func (s *Slice) narrowed(span row.Span) (Slice, bool, error) {
	var rows table.Iterator
	rows.Reset(s.Table, table.Strict)
	first := rows.SeekGE(span.Start)
	if first == nil || !row.Less(first.Key, span.End) {
		return Slice{}, false, rows.Err()
	}
	span.Start = bytes.Clone(first.Key)
	last := rows.SeekLT(span.End)
	if last == nil {
		return Slice{}, false, rows.Err()
	}
	span = row.Span{Start: span.Start, End: row.Successor(last.Key)}.Clone()
	share, err := shareOf(s.Table, span)
	share = min(max(share, 1e-6), 0.999)
	hides := int64(float64(s.Hides) * min(share/float64(s.Share), 1))
	return Slice{Table: s.Table, Span: span, Share: float32(share), Hides: hides}, true, err
}
