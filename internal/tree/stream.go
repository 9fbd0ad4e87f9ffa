package tree

import (
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// A scan mostly takes long stretches of one table, with nothing from another source
// between or over their rows. These are the ways to take those at less than the cost
// of Next.

// Rest returns rows that come next going forward and are decoded already, or nothing.
// Before its next move, the caller says with Skip how many it took.
func (m *Merged) Rest() []row.Row {
	top := m.order[0]
	if !m.onStreak() || top.run.table.AtBatchEnd() {
		return nil
	}
	return top.run.table.Rest(m.limit())
}

// Skip moves on by rows of Rest.
func (m *Merged) Skip(rows int) {
	if rows > 0 {
		m.order[0].row = m.order[0].run.table.Skip(rows)
	}
}

// A Streamed says where Stream has stopped.
type Streamed struct {
	// Current is the row that the iterator is on, or nil at the end.
	Current *row.Row
	// Pending is set unless that row was given to yield. LastKey is then the key before.
	Pending bool
	LastKey []byte
	// Merged counts the rows that took a comparison between sources.
	Merged int
}

// Stream gives yield the rows after the current one, in either direction, for as long
// as they are Inline, few dead ones lie between, and the sink is undisturbed.
func (m *Merged) Stream(sink *table.Sink, yield func(key, value []byte) bool) (s Streamed) {
	const manyPassed = 8
	for {
		if m.onStreak() && !m.streamTop(sink, yield) {
			s.Current = m.order[0].row
			return s
		}
		key := m.order[0].row.Key
		r := m.Next()
		if r == nil || r.Kind != row.Inline || m.Passed >= manyPassed {
			s.Current, s.Pending, s.LastKey = r, true, key
			return s
		}
		s.Merged, m.Passed = s.Merged+1+m.Passed, 0
		if !sink.Give(r, yield) {
			s.Current = r
			return s
		}
	}
}

// streamTop streams from the current row's table alone, and reports whether the scan
// goes on.
func (m *Merged) streamTop(sink *table.Sink, yield func(key, value []byte) bool) bool {
	top, limit := m.order[0], m.limit()
	rows := &top.run.table
	for rest := rows.Rest(limit); len(rest) > 0 && rest[0].Kind == row.Inline; rest = rest[1:] {
		top.row = rows.Skip(1)
		if !sink.Give(top.row, yield) {
			return false
		}
	}
	if !rows.AtBatchEnd() {
		return true
	}
	last := rows.Stream(limit, sink, yield)
	top.streams = last != nil
	if last != nil {
		top.row = last
	}
	return !sink.Yielding && sink.Undisturbed()
}

// onStreak reports whether the current row is a table's, going forward, and more of
// that table's are likely. Sources that take short turns are not worth asking.
func (m *Merged) onStreak() bool {
	const longStreak = 4
	top := m.order[0]
	return (m.streak >= longStreak || top.streams || len(m.order) == 1) && top.run.slice != nil && !m.backward
}

// limit returns the key before which only the current row's table has anything to
// say, or nil if that is all of the table.
func (m *Merged) limit() []byte {
	top, limit := m.order[0], m.span.End
	if len(m.order) > 1 {
		limit = row.Min(limit, m.order[1].row.Key)
	}
	for _, s := range m.deleters {
		if s.age < top.age {
			limit = row.Min(limit, s.around.End) // current has just found the gap
		}
	}
	return top.run.clamp(limit)
}
