package table

import (
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

// A search looks for a key in one block. It puts no key together: it follows how
// much of the key each row has matched, and so passes most rows on their headers.
type search struct {
	*reader
	block  block
	number int
	key    []byte
	// unpacker is the reader's dictionary, or a strict one.
	unpacker *dictionary.Source
}

// firstKey returns the key that restarts share with, or nil if it is malformed.
func (r *reader) firstKey(b block) []byte {
	rowsEnd, _ := r.limits(b)
	shared, suffixAt, payloadAt, end, f := r.measure(b, 0)
	if end > rowsEnd || shared > 0 || f&packedSuffix != 0 {
		return nil
	}
	return b[suffixAt:payloadAt]
}

// compare orders a stored suffix against the rest of the key, and says how many
// bytes they have in common.
func (s *search) compare(suffix []byte, f flags, shared int) (order, common int, err error) {
	if f&packedSuffix != 0 {
		return s.comparePacked(suffix, shared)
	}
	order, common = compareSuffix(suffix, s.key[shared:])
	return order, common, nil
}

// compareSuffix is compare for a suffix that is not packed.
func compareSuffix(suffix, rest []byte) (order, common int) {
	common = row.SharedPrefix(suffix, rest)
	if common < len(suffix) && common < len(rest) {
		return int(suffix[common]) - int(rest[common]), common
	}
	return len(suffix) - len(rest), common
}

func (s *search) comparePacked(packed []byte, shared int) (order, common int, err error) {
	if s.unpacker == nil {
		return 0, 0, s.malformed(s.number)
	}
	var suffix [maxPackedSuffix + dictionary.Slack]byte
	size, err := s.unpacker.Unpack(suffix[:], packed)
	order, common = compareSuffix(suffix[:size], s.key[shared:])
	return order, common, err
}

// walk goes from a restart to the first row that is not before the key, or to the
// end of the rows, and returns its offset. If that is the key's row, it sets found.
func (s *search) walk(at int, found *row.Row) (offset int, exact bool, err error) {
	b := s.block
	rowsEnd, words := s.limits(b)
	// matched is how much the key has in common with the row before, which is less.
	for matched, start := 0, at; ; {
		word := b.word(at, words)
		shared, suffixAt, payloadAt, end, f := short(word, at)
		if word&suffixField == 0 {
			shared, suffixAt, payloadAt, end, f = s.measure(b, at)
		}
		switch {
		case end == noMoreRows:
			return at, false, nil
		case end > rowsEnd:
			return 0, false, s.malformed(s.number)
		case at == start && shared > 0:
			matched = row.SharedPrefix(s.firstKey(b), s.key)
		}
		if shared > matched { // so it differs from the key where that row does
			at = end
			continue
		}
		order, common, err := s.compare(b[suffixAt:payloadAt], f, shared)
		if order > 0 || err != nil {
			return at, false, err
		}
		if order == 0 {
			found.Key, found.Payload, found.Kind = s.key, b[payloadAt:end:end], row.Inline
			return at, true, s.setKind(found, f)
		}
		matched, at = shared+common, end
	}
}

// setKind completes a row that was taken for Inline.
func (s *search) setKind(r *row.Row, f flags) error {
	if f%packedSuffix == 0 {
		return nil
	}
	r.Kind, r.Dictionary = s.kindOf(f, len(r.Payload)), s.unpacker
	if r.Kind == noKind {
		return s.malformed(s.number)
	}
	return nil
}

// findRestart returns the last restart that is not after the key, or else the first.
func (s *search) findRestart(list restarts) (int, error) {
	b, matched := s.block, 0
	if s.anchored != 0 {
		first := s.firstKey(b)
		if row.Less(s.key, first) {
			return 0, nil
		}
		matched = row.SharedPrefix(first, s.key)
	}
	rowsEnd, words := s.limits(b)
	low, high := 0, list.count()-1
	for low < high {
		middle := (low + high + 1) / 2
		at := list.offset(middle)
		word := b.word(at, words)
		shared, suffixAt, payloadAt, end, f := short(word, at)
		if word&suffixField == 0 {
			shared, suffixAt, payloadAt, end, f = s.measure(b, at)
		}
		if end > rowsEnd {
			return 0, s.malformed(s.number)
		}
		after := false
		switch {
		case shared > matched:
		case f < packedSuffix:
			after = row.Less(s.key[shared:], b[suffixAt:payloadAt])
		default:
			order, _, err := s.comparePacked(b[suffixAt:payloadAt], shared)
			if err != nil {
				return 0, err
			}
			after = order > 0
		}
		if after {
			high = middle - 1
		} else {
			low = middle
		}
	}
	return low, nil
}
