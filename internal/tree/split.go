package tree

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
)

// A large rewrite is split by key into parts, each with a goroutine and a builder of
// its own. Their tables together are the output, so nothing else need know.

// Crew is how many builders a store has memory for, beyond one for each rewrite. It
// is safe for concurrent use, and nil has none.
type Crew struct{ free atomic.Int32 }

// NewCrew returns a crew of so many helpers.
func NewCrew(helpers int) *Crew {
	c := new(Crew)
	c.free.Store(int32(helpers))
	return c
}

// hire takes as many helpers as are wanted and free.
func (c *Crew) hire(wanted int) int {
	for c != nil && wanted > 0 {
		free := c.free.Load()
		if hired := min(free, int32(wanted)); c.free.CompareAndSwap(free, free-hired) {
			return int(hired)
		}
	}
	return 0
}

func (c *Crew) dismiss(helpers int) {
	if helpers > 0 {
		c.free.Add(int32(helpers))
	}
}

// Write carries out a rewrite. After a failure it leaves no file behind.
func (c *Config) Write(ctx context.Context, job Rewrite) (*Output, error) {
	encoder := c.chooseEncoder(&job)
	if job.Budget == 0 && encoder == nil && !job.Private { // a flush that only copies keeps up with its writers
		job.Helpers = 0
	}
	helpers := c.Crew.hire(job.Helpers)
	defer c.Crew.dismiss(helpers)
	minPartBytes := max(c.MemtableBytes/4, job.Budget/4, 1)
	if job.Budget == 0 && encoder != nil { // packing is slow enough to share out less
		minPartBytes = max(c.MemtableBytes/10, 1)
	}
	spans := job.split(1+helpers, minPartBytes)
	if len(spans) < 2 {
		return c.writePart(ctx, job, encoder)
	}
	if err := job.Rows.verifyMemtables(); err != nil {
		return nil, err
	}
	return c.writeParts(ctx, job, encoder, spans)
}

// split returns at most so many neighbouring spans with about as many bytes each, which cover a
// rewrite's budget, or nothing if it is not worth splitting. A failed read is left
// for the rewrite to report.
func (job *Rewrite) split(most int, minPartBytes int64) (spans []row.Span) {
	if most < 2 {
		return nil
	}
	points, total := job.Rows.distribution()
	whole := job.Budget == 0 || total < 1.25*float64(job.Budget)
	if !whole {
		total = float64(job.Budget)
	}
	parts := min(most, int(total/float64(minPartBytes)))
	if parts < 2 {
		return nil
	}
	span, passed := job.Rows.span, 0.0
	for _, p := range points {
		if passed >= total*float64(len(spans)+1)/float64(parts) && row.Less(span.Start, p.key) && row.Less(p.key, span.End) {
			spans, span.Start = append(spans, row.Span{Start: span.Start, End: p.key}), p.key
		}
		if len(spans) == parts {
			return spans
		}
		if len(spans) == parts-1 && whole {
			break
		}
		passed += p.bytes
	}
	return append(spans, span)
}

// A point is a key that stands for the rows about it.
type point struct {
	key   []byte
	bytes float64
}

// distribution returns a sorted sample of the rows, and about how large they all are.
func (m *Merged) distribution() (points []point, total float64) {
	const draws, keyBytes = 512, 256 // the start of a key does for a cut
	c, err := takeCensus(m)
	if err != nil {
		return nil, 0
	}
	count := min(draws, c.totals.Keys)
	for range count {
		if d, _ := c.draw(); d.row != nil {
			size := d.weight * float64(d.row.Size()) * float64(c.totals.Keys) / float64(count)
			points, total = append(points, point{bytes.Clone(d.row.Key[:min(len(d.row.Key), keyBytes)]), size}), total+size
		}
	}
	slices.SortFunc(points, func(a, b point) int { return bytes.Compare(a.key, b.key) })
	return points, total
}

// verifyMemtables walks each from end to end. Only after that can a seek into one be
// trusted to pass over no row.
func (m *Merged) verifyMemtables() error {
	for _, s := range m.sources {
		if s.memtable.Empty() {
			continue
		}
		rows := memtable.NewStrictIterator(s.memtable)
		for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) writeParts(ctx context.Context, job Rewrite, encoder *dictionary.Encoder, spans []row.Span) (*Output, error) {
	outputs, errs := make([]*Output, len(spans)), make([]error, len(spans))
	var parts sync.WaitGroup
	for i, span := range spans {
		part := job
		part.Rows = job.Rows.within(span)
		write := func() {
			errs[i] = fault.Guard(func() (err error) {
				outputs[i], err = c.writePart(ctx, part, encoder.Clone())
				return err
			})
		}
		if c.Table.Overlap {
			parts.Go(write)
		} else {
			write()
		}
	}
	parts.Wait()

	var failure error
	for _, err := range errs {
		failure = fault.Combine(failure, err)
	}
	joined := &Output{Span: row.Span{Start: spans[0].Start, End: spans[0].Start}}
	for _, out := range outputs {
		switch {
		case out == nil:
		case failure != nil || !bytes.Equal(out.Span.Start, joined.Span.End): // the part before has used up the budget
			out.Discard(c.Dir)
		default:
			joined.Span.End, joined.Values = out.Span.End, append(joined.Values, out.Values...)
			joined.Copies = joined.Copies.With(out.Copies)
			joined.Run.Slices, joined.Run.Deletes = append(joined.Run.Slices, out.Run.Slices...), append(joined.Run.Deletes, out.Run.Deletes...)
		}
	}
	if failure != nil {
		return nil, failure
	}
	return joined, nil
}
