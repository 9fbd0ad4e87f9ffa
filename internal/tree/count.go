package tree

import (
	"math"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Count returns how many keys of the span are live at time now. The seed is that of
// row.Hash. The iterator's next move must be a seek.
func (m *Merged) Count(now int64, seed uint64) (int64, error) {
	totals, err := m.Totals(now, seed)
	return totals.Keys, err
}

// Totals is Count with the bytes of those keys and their values. Its Tombstones mean nothing.
//
// The oldest run is counted from its totals, and then corrected for each newer row.
// If those are many, it is quicker to pass over all rows.
func (m *Merged) Totals(now int64, seed uint64) (sum table.Totals, err error) {
	const lookupCost = 16 // in rows that a scan would pass meanwhile
	if len(m.sources) == 0 {
		return sum, nil
	}
	base := m.sources[len(m.sources)-1]
	if len(m.sources) > 1 || !base.memtable.Empty() {
		c, err := takeCensus(m)
		if err != nil {
			return table.Totals{}, err
		}
		all := c.totals.Rows()
		if own := c.totalsOf(base); !base.memtable.Empty() || lookupCost*(all-own.Rows()) > all {
			return m.addUp(now)
		}
	}
	for span := range m.undeleted(base.age) {
		totals, err := base.run.run.count(span, now)
		if err != nil {
			return table.Totals{}, err
		}
		sum = sum.Plus(totals, 1)
	}
	change, err := m.countAbove(base, now, seed)
	return sum.Plus(change, 1), err
}

// addUp passes over every row.
func (m *Merged) addUp(now int64) (totals table.Totals, err error) {
	for r := m.SeekGE(nil); r != nil; r = m.Next() {
		if r.Live(now) {
			totals.AddRow(r)
		}
		rest := m.Rest()
		for i := range rest {
			if rest[i].Live(now) {
				totals.AddRow(&rest[i])
			}
		}
		m.Skip(len(rest))
	}
	return totals, m.err
}

// count returns the run's live keys in span.
func (r *Run) count(span row.Span, now int64) (sum table.Totals, err error) {
	var it table.Iterator
	slices := r.slicesIn(span)
	for i := range slices {
		s := &slices[i]
		if !s.Table.Old && !s.Table.HasLapsed(now) {
			_, totals, err := s.totalsIn(&it, span)
			if err != nil {
				return table.Totals{}, err
			}
			sum = sum.Plus(totals, 1)
			continue
		}
		var rows Merged
		rows.Reset(span)
		rows.AddRuns([]*Run{{Slices: slices[i : i+1]}}, table.Lazy)
		totals, err := rows.addUp(now)
		if err != nil {
			return table.Totals{}, err
		}
		sum = sum.Plus(totals, 1)
	}
	return sum, nil
}

// countAbove returns how the rows of the newer sources change the oldest one's count.
func (m *Merged) countAbove(base *source, now int64, seed uint64) (table.Totals, error) {
	m.sources = m.sources[:base.age]
	defer func() { m.sources = m.sources[:base.age+1] }()
	var hidden row.Row
	var added, removed table.Totals
	for r := m.SeekGE(nil); r != nil; r = m.Next() {
		if r.Live(now) {
			added.AddRow(r)
		}
		if _, deleted := m.deletedFrom(base.age, r.Key); deleted {
			continue
		}
		ok, err := base.get(r.Key, row.Hash(seed, r.Key), &hidden)
		if err != nil {
			return table.Totals{}, err
		}
		if ok && hidden.Live(now) {
			removed.AddRow(&hidden)
		}
	}
	return added.Plus(removed, -1), m.err
}

// Estimate is Count in a time that does not grow with the rows, and gives their
// bytes too. It is exact for one run in which nothing has lapsed.
func (m *Merged) Estimate(now int64, seed uint64) (table.Totals, error) {
	const fewRows = 128
	c, err := takeCensus(m)
	if err != nil {
		return table.Totals{}, err
	}
	most, least := c.totals, c.atLeast(now)
	switch {
	case most.Keys == least.Keys && !c.hasOldTable():
		return most, nil
	case most.Rows() <= fewRows:
		return m.addUp(now)
	case most.Keys <= 2*least.Keys && most.Bytes <= 2*least.Bytes:
		between := func(a, b int64) int64 { return int64(math.Sqrt(float64(a) * float64(b))) }
		return table.Totals{Keys: between(most.Keys, least.Keys), Bytes: between(most.Bytes, least.Bytes)}, nil
	}
	return c.sampleLive(now, seed, least)
}

func (c *census) totalsOf(s *source) (totals table.Totals) {
	for i := range c.parts {
		if c.parts[i].source == s {
			totals = totals.Plus(c.parts[i].totals, 1)
		}
	}
	return totals
}

func (c *census) hasOldTable() bool {
	for i := range c.parts {
		if t := c.parts[i].table; t != nil && t.Old {
			return true
		}
	}
	return false
}

// atLeast returns the most keys that are left of any one source, if every newer
// tombstone deletes one, and the bytes that are left of all, if every newer row hides
// one of each. It is nothing if rows may be dead in another way.
func (c *census) atLeast(now int64) (least table.Totals) {
	for i := range c.parts {
		if p := &c.parts[i]; c.overDeletes || p.source.memtable.Expiring || p.table != nil && p.table.HasLapsed(now) {
			return table.Totals{}
		}
	}
	var newer table.Totals
	for _, s := range c.rows.sources {
		own := c.totalsOf(s)
		least.Keys = max(least.Keys, own.Keys-newer.Tombstones)
		if left := own.Keys - newer.Rows(); left > 0 {
			least.Bytes += int64(float64(own.Bytes) * float64(left) / float64(own.Keys))
		}
		newer = newer.Plus(own, 1)
	}
	return least
}

// sampleLive draws rows until it knows what share of them is live.
func (c *census) sampleLive(now int64, seed uint64, least table.Totals) (table.Totals, error) {
	const maxDraws, enoughLive, tooFewLive = 384, 48, 6
	var keys, bytes, liveKeys, liveBytes float64
	found := 0
	for draws := 0; draws < maxDraws && found < enoughLive && c.totals.Keys > 0; draws++ {
		d, err := c.draw()
		if err != nil {
			return table.Totals{}, err
		}
		if d.row == nil || d.row.Kind == row.Tombstone {
			continue
		}
		var one table.Totals
		one.AddRow(d.row)
		keys, bytes = keys+d.weight, bytes+d.weight*float64(one.Bytes)
		hidden, err := c.isHidden(d, seed)
		if err != nil {
			return table.Totals{}, err
		}
		if !hidden && d.row.Live(now) {
			found, liveKeys, liveBytes = found+1, liveKeys+d.weight, liveBytes+d.weight*float64(one.Bytes)
		}
	}
	if found == 0 || found < tooFewLive && least.Keys > 0 {
		return least, nil
	}
	return table.Totals{
		Keys:  int64(math.Ceil(float64(c.totals.Keys) * liveKeys / keys)),
		Bytes: int64(float64(c.totals.Bytes) * liveBytes / bytes),
	}, nil
}

// isHidden reports whether a newer source has a row or a range delete over a draw.
func (c *census) isHidden(d draw, seed uint64) (bool, error) {
	key := d.row.Key
	if _, deleted := c.rows.deletedFrom(d.source.age, key); deleted {
		return true, nil
	}
	var found row.Row
	hash := row.Hash(seed, key)
	for _, newer := range c.rows.sources[:d.source.age] {
		if ok, err := newer.get(key, hash, &found); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}
