// Package row holds what every structure of the store shares: a row, a span
// of keys, and the way to iterate over rows.
package row

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/dictionary"
)

// Kind says what a row's payload is.
type Kind uint8

// The kinds of row. Expiring is a flag on Inline and Pointer.
const (
	Inline    Kind = 0 // the payload is the value
	Pointer   Kind = 1 // the payload says where the value is
	Expiring  Kind = 2 // the payload starts with the time of expiry
	Tombstone Kind = 4 // the key is deleted

	// These two exist only in write sets and the log. The payload is the end
	// of a span that starts at the key.
	RangeDelete Kind = 5
	Prune       Kind = 6 // a RangeDelete of a span that holds no live key

	// Packed is a flag on Inline, with or without Expiring, that only rows of
	// tables have: the value is packed with a dictionary.
	Packed Kind = 8
)

// IsPacked reports whether the row's value must be unpacked.
func (k Kind) IsPacked() bool { return k&Packed != 0 }

// IsLasting reports whether the row has a value, and no expiry.
func (k Kind) IsLasting() bool { return k&(Expiring|Tombstone) == 0 }

// IsPointer reports whether the row's value lives in a value file.
func (k Kind) IsPointer() bool { return k&^Expiring == Pointer }

// Expires reports whether the row has a time of expiry.
func (k Kind) Expires() bool { return k&(Expiring|Tombstone) == Expiring }

// IsRange reports whether the row deletes a span.
func (k Kind) IsRange() bool { return k == RangeDelete || k == Prune }

// Row is one version of one key. Keys are never empty, and sort before MaxKey.
type Row struct {
	Key     []byte
	Payload []byte
	// Dictionary is set if the row is Packed.
	Dictionary *dictionary.Source
	Kind       Kind
}

// Never is the expiry of a row that has none. Times are in Unix milliseconds.
const Never int64 = math.MaxInt64

// ExpiryBytes is the size of the time that starts the payload of an Expiring row.
const ExpiryBytes = 8

// Expiry returns the first moment at which the row no longer exists.
func (r *Row) Expiry() int64 {
	if !r.Kind.Expires() {
		return Never
	}
	return int64(binary.LittleEndian.Uint64(r.Payload))
}

// Body returns the value, or the pointer to it, or its packed form.
func (r *Row) Body() []byte {
	if r.Kind.Expires() {
		return r.Payload[ExpiryBytes:]
	}
	return r.Payload
}

// Value returns the value of a live row that is not a pointer. A packed one is
// unpacked into the arena.
func (r *Row) Value(into *Arena) ([]byte, error) {
	body := r.Body()
	if !r.Kind.IsPacked() {
		return body, nil
	}
	size, err := r.Dictionary.Unpack(into.Room(dictionary.Size(body)+dictionary.Slack), body)
	return into.Take(size), err
}

// Live reports whether the row holds a value at time now.
func (r *Row) Live(now int64) bool {
	return r.Kind.IsLasting() || r.Kind.Expires() && now < r.Expiry()
}

// Span returns the keys that the row changes.
func (r *Row) Span() Span {
	if r.Kind.IsRange() {
		return Span{Start: r.Key, End: r.Payload}
	}
	return Point(r.Key)
}

// Hash is the one hash of a key, shared by the memtables and every table.
func Hash(seed uint64, key []byte) uint64 { return xxh3.HashSeed(key, seed) }

// A row is encoded in one of two forms. Integers are little-endian, as they
// are in every file.
//
//	short: key size u8 (not 0) | payload size << 3 + kind u16 | key | payload
//	long:  0 | kind u8 | key size u32 | payload size u32      | key | payload
const (
	shortHeader     = 3
	longHeader      = 10
	maxShortKey     = math.MaxUint8
	maxShortPayload = math.MaxUint16 >> 3
)

// Size returns the size of the row's encoding, as it would be if it were not packed.
func (r *Row) Size() int {
	payload := len(r.Payload)
	if r.Kind.IsPacked() {
		payload += dictionary.Size(r.Body()) - len(r.Body())
	}
	if len(r.Key) <= maxShortKey && payload <= maxShortPayload {
		return shortHeader + len(r.Key) + payload
	}
	return longHeader + len(r.Key) + payload
}

// Append appends the encoding of a row that is not packed to dst.
func (r *Row) Append(dst []byte) []byte {
	return append(appendKey(dst, r.Kind, r.Key, len(r.Payload)), r.Payload...)
}

// Append appends the encoding of a row with the given body and expiry to dst.
func Append(dst []byte, kind Kind, key, body []byte, expiry int64) []byte {
	if expiry == Never {
		return append(appendKey(dst, kind, key, len(body)), body...)
	}
	dst = appendKey(dst, kind|Expiring, key, ExpiryBytes+len(body))
	return append(binary.LittleEndian.AppendUint64(dst, uint64(expiry)), body...)
}

func appendKey(dst []byte, kind Kind, key []byte, payloadSize int) []byte {
	if len(key) <= maxShortKey && payloadSize <= maxShortPayload {
		dst = append(dst, byte(len(key)), byte(payloadSize<<3)|byte(kind), byte(payloadSize>>5))
	} else {
		dst = append(dst, 0, byte(kind))
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(key)))
		dst = binary.LittleEndian.AppendUint32(dst, uint32(payloadSize))
	}
	return append(dst, key...)
}

// Decode points r at the row that starts src, and returns the size of its
// encoding, or 0 if it is malformed. Key and Payload have no spare capacity.
func (r *Row) Decode(src []byte) int {
	if len(src) < shortHeader {
		return 0
	}
	start, keySize := uint64(shortHeader), uint64(src[0])
	kind, payloadSize := Kind(src[1]&7), uint64(src[1])>>3|uint64(src[2])<<5
	if keySize == 0 {
		if len(src) < longHeader {
			return 0
		}
		start = longHeader
		keySize = uint64(binary.LittleEndian.Uint32(src[2:]))
		payloadSize = uint64(binary.LittleEndian.Uint32(src[6:]))
	}
	middle := start + keySize
	end := middle + payloadSize
	if end > uint64(len(src)) || keySize == 0 {
		return 0
	}
	if kind != Inline && (kind > Prune || kind.Expires() && payloadSize < ExpiryBytes) {
		return 0
	}
	r.Key, r.Payload, r.Kind = src[start:middle:middle], src[middle:end:end], kind
	return int(end)
}

// KeyOf returns the key of the well-formed row that starts src, with no spare capacity.
func KeyOf(src []byte) []byte {
	start, size := shortHeader, int(src[0])
	if size == 0 {
		start, size = longHeader, int(binary.LittleEndian.Uint32(src[2:]))
	}
	return src[start : start+size : start+size]
}

// Iterator walks rows in key order. Each move returns the row it lands on,
// valid until the next move, or nil at the end or after a failure. The row's
// bytes stay valid for as long as their source is held, unless the iterator says
// otherwise. Next may only follow
// SeekGE or Next, and Prev only SeekLT or Prev, each having found a row.
type Iterator interface {
	SeekGE(key []byte) *Row
	SeekLT(key []byte) *Row
	Next() *Row
	Prev() *Row
	Err() error
}

// Each yields the rows of a batch, which is their encodings one after another.
// It reports false if it comes to one that is malformed.
func Each(batch []byte, yield func(*Row) bool) (wellFormed bool) {
	var r Row
	for len(batch) > 0 {
		size := r.Decode(batch)
		if size == 0 {
			return false
		}
		if !yield(&r) {
			break
		}
		batch = batch[size:]
	}
	return true
}

// WithoutPrunes returns a well-formed batch without its Prune rows. They change
// nothing that can be read, unless memory was altered when they were made.
func WithoutPrunes(batch []byte) []byte {
	var kept []byte
	pruned := false
	Each(batch, func(r *Row) bool {
		pruned = r.Kind == Prune
		return !pruned
	})
	if !pruned {
		return batch
	}
	Each(batch, func(r *Row) bool {
		if r.Kind != Prune {
			kept = r.Append(kept)
		}
		return true
	})
	return kept
}
