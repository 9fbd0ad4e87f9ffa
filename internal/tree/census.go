package tree

import (
	"iter"
	"math"
	"sort"

	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// A census knows about how many rows each source of a Merged has, and draws rows
// from them at random. It reads by itself, and leaves the Merged where it was.
type census struct {
	rows  *Merged
	parts []part
	// totals is the sum of the parts, in which a key may count several times.
	totals table.Totals
	// overDeletes is set if some parts may lie under range deletes.
	overDeletes bool

	table table.Iterator
	mem   memtable.Iterator
	// share is where the last draw was, from 0 to 1.
	share float64
}

// A part is a stretch of one table or one memtable.
type part struct {
	source *source
	totals table.Totals
	// keysBefore is the keys of the earlier parts.
	keysBefore int64

	// span is set for a memtable, and the others for a table.
	span  row.Span
	table *table.Table
	// firstRank and ranks are for SeekRank. In an old table they go by blocks, and so
	// may be far from the number of rows.
	firstRank, ranks int64
}

// maxStretches is how many range deletes a source is cut at.
const maxStretches = 16

func takeCensus(rows *Merged) (*census, error) {
	c := &census{rows: rows}
	for _, s := range rows.sources {
		stretches := 0
		for span := range rows.undeleted(s.age) {
			stretches++
			if stretches == maxStretches {
				span.End, c.overDeletes = rows.span.End, true
			}
			if err := c.addSource(s, span); err != nil {
				return nil, err
			}
			if stretches == maxStretches {
				break
			}
		}
	}
	return c, nil
}

// undeleted yields the stretches of the span that no range delete hides from a
// source of the given age.
func (m *Merged) undeleted(age int) iter.Seq[row.Span] {
	return func(yield func(row.Span) bool) {
		for key := m.span.Start; row.Less(key, m.span.End); {
			end, deleted := m.deletedFrom(age, key)
			if !deleted && !yield(row.Span{Start: key, End: end}) {
				return
			}
			key = end
		}
	}
}

// deletedFrom reports whether a range delete hides key from a source of the given
// age, and up to where the answer is sure to be the same.
func (m *Merged) deletedFrom(age int, key []byte) (end []byte, deleted bool) {
	end = m.span.End
	for _, s := range m.deleters {
		if s.age >= age {
			break
		}
		around, deleted := s.deletes.Around(key)
		if deleted {
			return around.End, true
		}
		end = row.Min(end, around.End)
	}
	return end, false
}

func (c *census) addSource(s *source, span row.Span) error {
	if !s.memtable.Empty() {
		c.add(part{source: s, span: span, totals: c.countMemtable(s.memtable, span)})
	}
	slices := s.run.run.slicesIn(span)
	for i := range slices {
		slice := &slices[i]
		before, totals, err := slice.totalsIn(&c.table, span)
		p := part{source: s, table: slice.Table, firstRank: before.Rows(), ranks: totals.Rows(), totals: totals}
		if err == nil && slice.Table.Old && (slice.Share < 1 || !span.Covers(slice.Span)) {
			p.totals, err = c.table.SampleOld(span.Intersect(slice.Span)) // totalsIn has reset it to the table
		}
		if err != nil {
			return err
		}
		c.add(p)
	}
	return nil
}

func (c *census) add(p part) {
	p.keysBefore = c.totals.Keys
	c.parts, c.totals = append(c.parts, p), c.totals.Plus(p.totals, 1)
}

// totalsIn counts the slice's rows in span, and its table's rows before those. It
// reads nothing for a side that is the table's own.
func (s *Slice) totalsIn(it *table.Iterator, span row.Span) (before, totals table.Totals, err error) {
	if s.Share < 1 || row.Less(s.Span.Start, span.Start) {
		it.Reset(s.Table, table.Lazy)
		before, err = it.Before(row.Max(span.Start, s.Span.Start))
	}
	switch {
	case err != nil:
	case s.Share < 1 || row.Less(span.End, s.Span.End):
		it.Reset(s.Table, table.Lazy)
		totals, err = it.Before(row.Min(span.End, s.Span.End))
	default:
		totals, err = s.Table.All()
	}
	return before, totals.Plus(before, -1), err
}

// countMemtable is exact for a few rows, and goes by a sample for more. That is the
// larger the more of them are tombstones, which say nothing of the keys.
func (c *census) countMemtable(rows memtable.Snapshot, span row.Span) (totals table.Totals) {
	const fewRows, enoughKeys, maxDraws = 32, 48, 384
	c.mem.Reset(rows)
	r := c.mem.SeekGE(span.Start)
	for ; r != nil && row.Less(r.Key, span.End) && totals.Rows() < fewRows; r = c.mem.Next() {
		totals.AddRow(r)
	}
	if r == nil || !row.Less(r.Key, span.End) {
		return totals
	}
	var sum table.Totals
	var draws, found int64
	for ; draws < maxDraws && found < enoughKeys; draws++ {
		if r, weight := c.mem.SeekShare(span, c.nextShare()); r != nil {
			var one table.Totals
			one.AddRow(r)
			sum, found = sum.Plus(one, weight), found+one.Keys
		}
	}
	if sum.Keys < draws*totals.Keys {
		sum.Keys, sum.Bytes = draws*totals.Keys, draws*totals.Bytes // it has at least those that were seen
	}
	return table.Totals{}.Plus(sum, 1/float64(draws))
}

// nextShare steps by the golden ratio, so that any number of draws is spread evenly.
func (c *census) nextShare() float64 {
	_, c.share = math.Modf(c.share + math.Phi)
	return c.share
}

// A draw is a row of one source, which newer ones may hide.
type draw struct {
	// row is nil if the draw has missed.
	row    *row.Row
	source *source
	// weight makes up for the row's chance of being drawn.
	weight float64
	// rest goes on from the row, until the next draw.
	rest row.Iterator
}

// draw needs a census that has keys.
func (c *census) draw() (draw, error) {
	key := c.nextShare() * float64(c.totals.Keys)
	p := &c.parts[sort.Search(len(c.parts)-1, func(i int) bool { return float64(c.parts[i+1].keysBefore) > key })]
	keys := float64(max(p.totals.Keys, 1))
	share := min((key-float64(p.keysBefore))/keys, 1)
	if p.table == nil {
		c.mem.Reset(p.source.memtable)
		r, weight := c.mem.SeekShare(p.span, share)
		return draw{r, p.source, weight / keys, &c.mem}, nil
	}
	c.table.Reset(p.table, table.Lazy)
	r := c.table.SeekRank(p.firstRank + max(min(int64(share*float64(p.ranks)), p.ranks-1), 0))
	return draw{r, p.source, float64(p.totals.Rows()) / keys, &c.table}, c.table.Err()
}

// get points found at the source's own row for key, if it has one.
func (s *source) get(key []byte, hash uint64, found *row.Row) (bool, error) {
	if t := s.run.run.tableFor(key); t != nil {
		return t.Get(key, hash, found)
	}
	return s.memtable.Get(key, hash, found), nil
}
