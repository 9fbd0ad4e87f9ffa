package tree

import (
	"bytes"

	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Merged is a row.Iterator over a span of several memtables and runs. It gives
// each key's newest row, tombstones too, unless a range delete hides it.
//
// Reset it, then add its sources, newest first. It keeps its memory for reuse.
type Merged struct {
	// Passed counts the rows and deleted spans that were stepped over.
	Passed int

	span row.Span
	// sources is newest first. Those past its length wait to be reused.
	sources []*source
	// deleters is the sources that have range deletes, newest first.
	deleters []*source
	// order is the sources that are on a row, sorted by that row and then by
	// age. With few sources, and one often far ahead, this beats a heap.
	order    []*source
	backward bool
	// prefix is a start that all the sources' rows have, and that their heads leave out.
	// It is empty until sawTie is set, by the first two keys that tie after a seek.
	prefix []byte
	sawTie bool
	// A row whose head is less than edge is within span.
	edge uint64
	// streak counts the moves since another source was first in the order.
	streak int
	err    error
}

type source struct {
	row *row.Row
	// head and head2 stand for row.Key in comparisons: see heads.go. Skip and Stream leave
	// them as they were: Next only asks whether another source has the same key, and none has.
	head, head2 uint64
	age         int

	// rows is nil if the source has only range deletes.
	rows row.Iterator
	run  runIterator
	mem  *memtable.Iterator
	// The source is either memtable or origin.
	memtable memtable.Snapshot
	origin   *Run
	access   table.Access

	// aimed is set while the run's table is part of the way to target.
	target []byte
	aimed  bool
	// streams is set if its last turn was long enough to stream.
	streams bool

	deletes row.Deletes
	// around and deleted are the last answer from deletes.
	around  row.Span
	deleted bool
}

// Reset forgets the sources, and bounds the iterator to span.
func (m *Merged) Reset(span row.Span) {
	for _, s := range m.sources {
		if s.origin != nil {
			s.run.release()
		} else if s.mem != nil {
			*s.mem = memtable.Iterator{}
		}
		if s.deletes != nil {
			s.deletes, s.around = nil, row.Span{}
		}
		s.row, s.rows, s.memtable, s.origin, s.aimed = nil, nil, memtable.Snapshot{}, nil, false
	}
	m.span, m.sources, m.deleters, m.order, m.Passed, m.err = span, m.sources[:0], m.deleters[:0], m.order[:0], 0, nil
}

func (m *Merged) add(deletes row.Deletes) *source {
	age := len(m.sources)
	if age == cap(m.sources) || m.sources[:age+1][age] == nil {
		m.sources = append(m.sources, new(source))
	}
	m.sources = m.sources[:age+1]
	s := m.sources[age]
	s.age, s.deletes = age, deletes
	if deletes != nil {
		m.deleters = append(m.deleters, s)
	}
	return s
}

// AddMemtable adds a source that is older than those so far. With Strict access,
// the bytes of its rows are valid only until the next move.
func (m *Merged) AddMemtable(snapshot memtable.Snapshot, access table.Access) {
	if snapshot.Empty() || m.span.Empty() {
		return
	}
	s := m.add(snapshot.Deletes())
	s.memtable, s.access = snapshot, access
	if access == table.Strict {
		s.rows = memtable.NewStrictIterator(snapshot)
		return
	}
	if s.mem == nil {
		s.mem = new(memtable.Iterator)
	}
	s.mem.Reset(snapshot)
	s.rows = s.mem
}

// AddRuns adds sources that are older than those so far.
func (m *Merged) AddRuns(runs []*Run, access table.Access) {
	if m.span.Empty() {
		return
	}
	for _, run := range runs {
		var deletes row.Deletes
		if len(run.Deletes) > 0 && len(run.deletesIn(m.span)) > 0 {
			deletes = run
		}
		slices := run.slicesIn(m.span)
		if len(slices) == 0 && deletes == nil {
			continue
		}
		s := m.add(deletes)
		s.origin, s.access = run, access
		if len(slices) > 0 {
			s.run.reset(slices, access)
			s.rows = &s.run
		}
	}
}

// within returns another iterator, over a part of the span.
func (m *Merged) within(span row.Span) *Merged {
	part := &Merged{span: span}
	for _, s := range m.sources {
		if s.origin != nil {
			part.AddRuns([]*Run{s.origin}, s.access)
		} else {
			part.AddMemtable(s.memtable, s.access)
		}
	}
	return part
}

// Resume moves to the first row of a later span, once the iterator has gone forward to
// the end of its own. No slice or range delete may start between the two ends: see
// Tree.NextStart. It searches only if a row lies between the spans.
func (m *Merged) Resume(span row.Span) *row.Row {
	m.span = span
	if len(m.order) > 0 && row.Less(m.order[0].row.Key, span.Start) {
		return m.SeekGE(span.Start)
	}
	m.findEdge()
	return m.current()
}

// Sources returns how many sources overlap the span.
func (m *Merged) Sources() int { return len(m.sources) }

// Err returns the failure that ended the iteration, if any.
func (m *Merged) Err() error { return m.err }

// SeekGE moves to the first row at or after key.
func (m *Merged) SeekGE(key []byte) *row.Row {
	m.backward = false
	m.seekAll(row.Max(key, m.span.Start))
	return m.current()
}

// SeekLT moves to the last row before key.
func (m *Merged) SeekLT(key []byte) *row.Row {
	m.backward = true
	m.seekAll(row.Min(key, m.span.End))
	return m.current()
}

func (m *Merged) seekAll(key []byte) {
	m.prefix, m.sawTie = m.prefix[:0], false
	m.findEdge()
	m.seek(0, key)
}

// seek positions the sources of the given age and older at key, except those
// that are already beyond it.
func (m *Merged) seek(age int, key []byte) {
	m.order, m.streak = m.order[:0], 0
	if age == 0 && len(m.sources) > 1 && len(m.deleters) == 0 { // so key is the same for all
		m.stride(key)
	}
	for _, s := range m.sources {
		if s.age >= age && s.rows != nil && (age == 0 || s.row != nil && row.Less(s.row.Key, key) != m.backward) {
			switch {
			case s.aimed:
				m.record(s, s.run.finishSeek(s.target, m.backward))
				s.target, s.aimed = nil, false
			case m.backward:
				m.record(s, s.rows.SeekLT(key))
			default:
				m.record(s, s.rows.SeekGE(key))
			}
			s.streams = false
		}
		if s.row != nil {
			m.order = append(m.order, s)
			for i := len(m.order) - 1; i > 0 && m.before(s, m.order[i-1]); i-- {
				m.order[i], m.order[i-1] = m.order[i-1], s
			}
		}
		// Older sources may start past this one's range delete.
		if !m.backward && s.age >= age && s.deletes != nil && s.hides(key) {
			key = s.around.End
		}
	}
}

// stride takes all runs most of the way to key together, so that their misses of the
// cache overlap.
func (m *Merged) stride(key []byte) {
	for _, s := range m.sources {
		if s.origin != nil {
			s.target, s.aimed = s.run.aim(key, m.backward)
		}
	}
	for range table.Strides {
		for _, s := range m.sources {
			if s.aimed {
				s.run.table.Stride(s.target)
			}
		}
	}
}

// record notes where a move has put a source.
func (m *Merged) record(s *source, r *row.Row) {
	s.row = r
	if r == nil {
		if err := s.rows.Err(); err != nil {
			m.err = err
		}
		return
	}
	if len(m.prefix) > 0 && !bytes.HasPrefix(r.Key, m.prefix) {
		m.skipPrefix(m.prefix)
	}
	m.readHeads(s)
}

func (s *source) hides(key []byte) bool {
	if !s.around.Contains(key) {
		s.around, s.deleted = s.deletes.Around(key)
	}
	return s.deleted
}

// Next moves to the following row.
func (m *Merged) Next() *row.Row {
	// Older rows of the current key come right after it in the order.
	for top := m.order[0]; len(m.order) > 1; m.Passed++ {
		if next := m.order[1]; next.head != top.head || next.head2 != top.head2 || !m.settleTie() {
			break
		}
		m.advance(1)
	}
	m.advance(0)
	if len(m.order) > 0 && m.order[0].head < m.edge && len(m.deleters) == 0 && m.err == nil {
		return m.order[0].row // current would find the same
	}
	return m.current()
}

// Prev moves to the preceding row.
func (m *Merged) Prev() *row.Row { return m.Next() } // the last seek set the direction

// advance moves the source at a place in the order on by one row.
func (m *Merged) advance(place int) {
	order := m.order
	s := order[place]
	var r *row.Row
	switch {
	case m.backward:
		r = s.rows.Prev()
	case s.run.slice == nil:
		r = s.rows.Next()
	default: // runIterator.Next, without the cost of two calls
		r = s.run.table.Next()
		if r == nil || s.run.slice.Share != 1 {
			r = s.run.forward(r)
		}
	}
	m.record(s, r)
	m.streak++
	if s.row == nil {
		m.streak = 0
		m.order = append(order[:place], order[place+1:]...)
		return
	}
	start := place
	for ; place+1 < len(order) && m.before(order[place+1], s); place++ {
		order[place] = order[place+1]
	}
	if place != start {
		order[place], m.streak = s, 0
	}
}

// current returns the first row in the order that no range delete hides.
func (m *Merged) current() *row.Row {
	for m.err == nil && len(m.order) > 0 {
		top := m.order[0]
		if top.head >= m.edge && !m.span.Contains(top.row.Key) {
			break
		}
		deleter := m.deleter(top)
		switch {
		case deleter == nil:
			return top.row
		case m.backward:
			m.seek(deleter.age+1, deleter.around.Start)
		default:
			m.seek(deleter.age+1, deleter.around.End)
		}
		m.Passed++
	}
	return nil
}

func (m *Merged) deleter(top *source) *source {
	for _, s := range m.deleters {
		if s.age < top.age && s.hides(top.row.Key) {
			return s
		}
	}
	return nil
}

// DeletedIn returns all that the sources' range deletes cover within span.
func (m *Merged) DeletedIn(span row.Span) row.Spans {
	var covered row.Spans
	for _, s := range m.deleters {
		for key := span.Start; row.Less(key, span.End); {
			around, deleted := s.deletes.Around(key)
			if deleted {
				covered = append(covered, around.Intersect(span))
			}
			key = around.End
		}
	}
	return covered.Union()
}
