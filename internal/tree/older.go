package tree

import (
	"bytes"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// olderRuns answers a rewrite's questions about the runs under its result. Its
// estimates of what new rows hide are how the policy tells overwrites, which
// leave garbage, from inserts, which leave none and need far less merging.
//
// Every question has a safe answer for when a read fails or faults, so damage to an
// old table does not stop new commits from being flushed.
type olderRuns struct {
	tree           Tree
	anyLargeValues bool

	puts, tombstones sampler
	rows             Merged
}

func (o *olderRuns) reset(runs []*Run) {
	o.tree.Runs = runs
	for s := range o.tree.Slices() {
		o.anyLargeValues = o.anyLargeValues || hasLargeValues(s.Table)
	}
}

// sampler picks every row at first and ever fewer later, so that a small
// rewrite is measured exactly and a large one looks up a few hundred keys.
type sampler struct{ seen, stride, wait int64 }

// next returns how many rows this one stands for: 0 unless it is picked.
func (s *sampler) next(hash uint64) int64 {
	const maxStride = 2048
	s.seen++
	s.wait--
	if s.wait > 0 {
		return 0
	}
	weight := max(s.stride, 1)
	// The hash varies the stride, so that no pattern in the keys keeps step with it.
	s.stride = 1 + int64(hash%uint64(1+min(s.seen/16, 2*maxStride)))
	s.wait = s.stride
	return weight
}

// hiddenBy returns a row's part in the estimate of hidden bytes.
func (o *olderRuns) hiddenBy(r *row.Row, hash uint64) int64 {
	var weight int64
	switch {
	case len(o.tree.Runs) == 0:
	case o.anyLargeValues && o.amongLargeValues(r.Key):
		weight = 1 // any one of these may free a gigabyte
	case r.Kind == row.Tombstone:
		weight = o.tombstones.next(hash)
	default:
		weight = o.puts.next(hash)
	}
	if weight == 0 {
		return 0
	}
	var hidden int64
	_ = fault.Guard(func() error {
		hidden = o.bytesOf(r.Key, hash)
		return nil
	})
	return weight * hidden
}

// bytesOf estimates the disk space that key's newest value takes.
func (o *olderRuns) bytesOf(key []byte, hash uint64) int64 {
	var found row.Row
	for _, run := range o.tree.Runs {
		if t := run.tableFor(key); t != nil {
			ok, err := t.Get(key, hash, &found)
			switch {
			case err != nil, ok && found.Kind == row.Tombstone:
				return 0
			case ok:
				return t.Footprint(&found) + ValueBytes(&found)
			}
		}
		if _, deleted := run.Around(key); deleted {
			break
		}
	}
	return 0
}

// hasLargeValues reports whether a table's large values are too much of its weight
// to be left to chance.
func hasLargeValues(t *table.Table) bool { return t.ValueBytes >= t.FileBytes/8 }

func (o *olderRuns) amongLargeValues(key []byte) bool {
	for _, run := range o.tree.Runs {
		if t := run.tableFor(key); t != nil && hasLargeValues(t) {
			return true
		}
	}
	return false
}

// mayHold reports whether key lies within any slice.
func (o *olderRuns) mayHold(key []byte) bool {
	for _, run := range o.tree.Runs {
		if i := run.firstEndingAfter(key); i < len(run.Slices) && !row.Less(key, run.Slices[i].Span.Start) {
			return true
		}
	}
	return false
}

// fewKeys returns the keys that have a value in span, if there are few. What
// counts as few shrinks with the size of a table.
func (o *olderRuns) fewKeys(span row.Span, tableRows int) (keys [][]byte, few bool) {
	limit := min(256, tableRows/8)
	o.rows.Reset(span)
	o.rows.AddRuns(o.tree.Runs, table.Strict)
	err := fault.Guard(func() error {
		for r, seen := o.rows.SeekGE(nil), 0; r != nil; r, seen = o.rows.Next(), seen+1 {
			if seen+o.rows.Passed >= limit {
				return nil
			}
			if r.Kind != row.Tombstone {
				keys = append(keys, bytes.Clone(r.Key))
			}
		}
		few = true
		return o.rows.Err()
	})
	if err != nil || !few {
		return nil, false
	}
	return keys, true
}

// partlyCovered estimates the bytes in span of the slices that stick out of it.
func (o *olderRuns) partlyCovered(span row.Span) (bytes int64) {
	for _, run := range o.tree.Runs {
		for _, s := range run.slicesIn(span) {
			if !span.Covers(s.Span) {
				inside := span.Intersect(s.Span)
				_ = fault.Guard(func() error {
					share, err := shareOf(s.Table, inside)
					bytes += int64(share*float64(s.Table.FileBytes)) + valueBytesIn(s.Table, inside)
					return err
				})
			}
		}
	}
	return bytes
}

// valueBytesIn adds up the large values in a span: they are not spread evenly.
func valueBytesIn(t *table.Table, span row.Span) (bytes int64) {
	if !hasLargeValues(t) {
		return 0
	}
	var rows table.Iterator
	rows.Reset(t, table.Lazy)
	for r := rows.SeekGE(span.Start); r != nil && row.Less(r.Key, span.End); r = rows.Next() {
		bytes += ValueBytes(r)
	}
	return bytes
}

// ValueBytes returns what a row keeps alive in a value file.
func ValueBytes(r *row.Row) int64 {
	if !r.Kind.IsPointer() {
		return 0
	}
	p, _ := blob.ParsePointer(r.Body())
	return p.Stored
}

func shareOf(t *table.Table, span row.Span) (float64, error) {
	start, err := t.Position(span.Start)
	if err != nil {
		return 0, err
	}
	end, err := t.Position(span.End)
	return max(end-start, 0), err
}
