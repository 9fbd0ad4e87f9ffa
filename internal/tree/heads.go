package tree

import (
	"bytes"

	"github.com/dreydb/drey/internal/row"
)

// Merged compares its sources by two numbers, which are the 16 bytes of their keys that
// follow a prefix common to all. They are complemented when it goes backward. Only a tie
// reads the keys.

func (m *Merged) readHeads(s *source) {
	rest := s.row.Key[len(m.prefix):]
	s.head, s.head2 = row.Head(rest), row.Head(rest[min(len(rest), 8):])
	if m.backward {
		s.head, s.head2 = ^s.head, ^s.head2
	}
}

// findEdge takes the head of the bound that the iterator is moving toward.
func (m *Merged) findEdge() {
	bound := m.span.End
	if m.backward {
		bound = m.span.Start
	}
	rest, within := bytes.CutPrefix(bound, m.prefix)
	switch {
	case within && m.backward:
		m.edge = ^row.Head(rest)
	case within:
		m.edge = row.Head(rest)
	case row.Less(m.prefix, bound) != m.backward:
		m.edge = ^uint64(0)
	default:
		m.edge = 0
	}
}

// skipPrefix makes the heads start after as much of prefix as every source's row has.
func (m *Merged) skipPrefix(prefix []byte) {
	for _, s := range m.sources {
		if s.row != nil {
			prefix = prefix[:row.SharedPrefix(prefix, s.row.Key)]
		}
	}
	m.prefix = append(m.prefix[:0], prefix...)
	for _, s := range m.sources {
		if s.row != nil {
			m.readHeads(s)
		}
	}
	m.findEdge()
}

// settleTie reports whether the first two sources, whose heads tie, are on the same key.
// If not, the keys have a long prefix, and more ties would follow.
func (m *Merged) settleTie() bool {
	key := m.order[0].row.Key
	if bytes.Equal(key, m.order[1].row.Key) {
		return true
	}
	if !m.sawTie {
		m.sawTie = true
		m.skipPrefix(key)
	}
	return false
}

func (m *Merged) before(a, b *source) bool {
	if a.head != b.head {
		return a.head < b.head
	}
	if a.head2 != b.head2 {
		return a.head2 < b.head2
	}
	return m.beforeInFull(a, b)
}

func (m *Merged) beforeInFull(a, b *source) bool {
	if order := bytes.Compare(a.row.Key, b.row.Key); order != 0 {
		return order < 0 != m.backward
	}
	return a.age < b.age
}
