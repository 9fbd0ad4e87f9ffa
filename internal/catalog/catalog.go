// Package catalog lays buckets out in the store's one space of keys.
//
// A row's key is its bucket's number and then the user's key. Numbers are
// never reused. Number 0 is the catalog itself:
//
//	0 | 'c' | parent | name    the child's number
//	0 | 'l'                    the last number given out
//	0 | 'p' | bucket           its parent's number; there while the bucket is
//	0 | 's' | bucket           its sequence, u64
//	0 | 'x' and after          Upkeep, which package history lays out
//
// A number below 0xF0 is one byte. Any other is 0xF0 plus its size in bytes,
// and then those bytes, big-endian. Numbers so sort as their encodings do, and
// none is a prefix of another.
package catalog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
)

// Bucket is a bucket's number.
type Bucket uint64

// Root is the bucket that always exists.
const Root Bucket = 1

const firstLong = 0xF0

// Append appends the bucket's number to dst.
func (b Bucket) Append(dst []byte) []byte {
	if b < firstLong {
		return append(dst, byte(b))
	}
	return b.appendLong(dst)
}

func (b Bucket) appendLong(dst []byte) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], uint64(b))
	size := b.Size() - 1
	return append(append(dst, byte(firstLong+size)), all[8-size:]...)
}

// Size returns how many bytes Append adds.
func (b Bucket) Size() int {
	if b < firstLong {
		return 1
	}
	return 1 + (bits.Len64(uint64(b))+7)/8
}

// Parse decodes a value that Append wrote.
func Parse(src []byte) (Bucket, error) {
	var b Bucket
	switch {
	case len(src) == 1 && src[0] < firstLong:
		b = Bucket(src[0])
	case len(src) > 1 && len(src) <= 9 && int(src[0]) == firstLong+len(src)-1:
		for _, digit := range src[1:] {
			b = b<<8 | Bucket(digit)
		}
	}
	if b < Root {
		return 0, fmt.Errorf("%w: malformed bucket number %x", seal.ErrCorrupt, src)
	}
	return b, nil
}

// Split returns the bucket that a row's key starts with, or 0, and the rest.
func Split(key []byte) (Bucket, []byte) {
	size := 1
	if len(key) > 0 && key[0] > firstLong {
		size += int(key[0] - firstLong)
	}
	number, err := Parse(key[:min(size, len(key))])
	if err != nil {
		return 0, key
	}
	return number, key[size:]
}

// Span is the catalog's own rows.
var Span = row.Span{Start: []byte{0}, End: Root.Append(nil)}

// AllChildren is the ChildKeys of every bucket.
var AllChildren = row.Span{Start: []byte{0, 'c'}, End: []byte{0, 'c' + 1}}

// LastKey holds the last number that was given to a bucket.
var LastKey = []byte{0, 'l'}

// ChildKey holds the number of the child with the given name.
func (b Bucket) ChildKey(name string) []byte { return b.AppendChildKey(nil, name) }

// AppendChildKey appends ChildKey to dst.
func (b Bucket) AppendChildKey(dst []byte, name string) []byte {
	return append(b.Append(append(dst, 0, 'c')), name...)
}

// ParentIn returns the bucket that a ChildKey was made from.
func ParentIn(childKey []byte) (Bucket, error) {
	parent, _ := Split(childKey[min(len(childKey), len("\x00c")):])
	if parent == 0 {
		return 0, fmt.Errorf("%w: malformed key %x in the catalog", seal.ErrCorrupt, childKey)
	}
	return parent, nil
}

// ParentKey holds the number of the bucket's parent.
func (b Bucket) ParentKey() []byte { return b.Append([]byte{0, 'p'}) }

// SequenceKey holds the bucket's sequence.
func (b Bucket) SequenceKey() []byte { return b.Append([]byte{0, 's'}) }

// EncodeSequence returns the value to store under a SequenceKey.
func EncodeSequence(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

// ParseSequence decodes what EncodeSequence returned.
func ParseSequence(src []byte) (uint64, error) {
	if len(src) != 8 {
		return 0, fmt.Errorf("%w: malformed sequence %x", seal.ErrCorrupt, src)
	}
	return binary.LittleEndian.Uint64(src), nil
}

// Children returns the span of the bucket's ChildKeys. Its Start is their prefix.
func (b Bucket) Children() row.Span { return Series{b, b}.Children() }

// Whole returns the span that deleting the bucket removes. Unlike any span
// from Keys, it starts at the bare number.
func (b Bucket) Whole() row.Span { return Series{b, b}.Whole() }

// UserRange returns the user's keys for a span from Keys, or a part of one. A nil side
// is open, and any other lies in span.
func (b Bucket) UserRange(span row.Span) (user row.Span) {
	if start := span.Start[b.Size():]; !bytes.Equal(start, row.MinKey) {
		user.Start = start
	}
	if end, inBucket := bytes.CutPrefix(span.End, span.Start[:b.Size()]); inBucket {
		user.End = end
	}
	return user
}

// Keys returns the span of the user's keys from start up to end, where an
// empty side is open. The span lies in buf, or in a larger buffer that is
// returned in its place.
func (b Bucket) Keys(buf, start, end []byte) (row.Span, []byte) {
	buf = b.Append(buf[:0])
	buf = append(buf, start...)
	if len(start) == 0 {
		buf = append(buf, 0) // the least key there is
	}
	middle := len(buf)
	if len(end) == 0 {
		b++
	}
	buf = append(b.Append(buf), end...)
	return row.Span{Start: buf[:middle:middle], End: buf[middle:]}, buf
}
