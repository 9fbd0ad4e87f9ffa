package row

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
)

// Span is the keys from Start up to, and not including, End. Neither side is
// ever open: the empty key and MaxKey bound all others.
type Span struct{ Start, End []byte }

// MinKey is the least key, and MaxKey sorts after every key.
var MinKey, MaxKey = []byte{0}, []byte{0xFF}

// All is the span of every key.
var All = Span{End: MaxKey}

// Successor returns the first key after key, in new memory.
func Successor(key []byte) []byte {
	next := make([]byte, len(key)+1)
	copy(next, key)
	return next
}

// Point returns the span that holds key alone, in new memory.
func Point(key []byte) Span {
	end := Successor(key)
	return Span{Start: end[:len(key)], End: end}
}

// Less reports whether a sorts before b.
func Less(a, b []byte) bool {
	if len(a) >= 8 && len(b) >= 8 { // mostly enough, and it saves a call
		if x, y := binary.BigEndian.Uint64(a), binary.BigEndian.Uint64(b); x != y {
			return x < y
		}
	}
	return string(a) < string(b)
}

// Min returns the key that sorts first.
func Min(a, b []byte) []byte {
	if Less(b, a) {
		return b
	}
	return a
}

// Max returns the key that sorts last.
func Max(a, b []byte) []byte {
	if Less(a, b) {
		return b
	}
	return a
}

// Head returns the first eight bytes of key, padded with zeros, as a number.
// Keys with different heads sort as their heads do.
func Head(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var head uint64
	for i, b := range key {
		head |= uint64(b) << (56 - 8*uint(i))
	}
	return head
}

// SharedPrefix returns how many leading bytes a and b have in common.
func SharedPrefix(a, b []byte) int {
	n, most := 0, min(len(a), len(b))
	for ; n+8 <= most; n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// Empty reports whether no key lies in s.
func (s Span) Empty() bool { return !Less(s.Start, s.End) }

// Contains reports whether key lies in s.
func (s Span) Contains(key []byte) bool { return !Less(key, s.Start) && Less(key, s.End) }

// Covers reports whether all of other lies in s.
func (s Span) Covers(other Span) bool { return !Less(other.Start, s.Start) && !Less(s.End, other.End) }

// Overlaps reports whether two spans, neither empty, share a key.
func (s Span) Overlaps(other Span) bool { return Less(s.Start, other.End) && Less(other.Start, s.End) }

// Intersect returns the keys in both spans.
func (s Span) Intersect(other Span) Span {
	return Span{Start: Max(s.Start, other.Start), End: Min(s.End, other.End)}
}

// Clone returns s in new memory.
func (s Span) Clone() Span {
	both := slices.Concat(s.Start, s.End)
	return Span{Start: both[:len(s.Start):len(s.Start)], End: both[len(s.Start):]}
}

// Spans is a list of spans, none empty.
type Spans []Span

// Union sorts the list in place and joins the spans that touch.
func (list Spans) Union() Spans {
	slices.SortFunc(list, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	joined := list[:0]
	for _, s := range list {
		if last := len(joined) - 1; last >= 0 && !Less(joined[last].End, s.Start) {
			joined[last].End = Max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	clear(list[len(joined):])
	return joined
}

// Overlaps reports whether s shares a key with a list that Union returned.
func (list Spans) Overlaps(s Span) bool {
	i := sort.Search(len(list), func(i int) bool { return Less(s.Start, list[i].End) })
	return i < len(list) && Less(list[i].Start, s.End)
}

// Deletes is a set of range deletes.
type Deletes interface {
	// Around returns a span that holds key and is either all deleted or all
	// untouched.
	Around(key []byte) (s Span, deleted bool)
}
