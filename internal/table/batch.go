package table

import (
	"encoding/binary"

	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// A batch decodes neighbouring rows of one block in a tight loop. It puts together
// the keys that are not stored whole, and leaves values as they are stored.
type batch struct {
	rows []row.Row
	search
	access Access
	err    error

	// at is the offset of the next row to decode, and previous has the bytes that it
	// shares. Any capacity of previous may be read.
	at       int
	previous []byte

	// Keys go in lent, which is never reused. With Strict access they go in scratch,
	// and carried keeps the last of them for the next batch.
	lent, scratch row.Arena
	carried       []byte
	// used is the most rows since release.
	used int
}

func (b *batch) use(r *reader, access Access) {
	b.reader, b.unpacker, b.access = r, r.dictionary, access
	if access == Strict {
		b.unpacker = r.dictionary.Strict()
	}
}

func (b *batch) release() {
	used := b.rows[:b.used]
	for i := range used {
		used[i].Key, used[i].Payload, used[i].Dictionary = nil, nil, nil
	}
	b.reader, b.block, b.unpacker, b.previous, b.used, b.err = nil, nil, nil, nil, 0, nil
}

// wordBytes is how much of a key is copied at once.
const wordBytes = 16

// decode replaces the batch with rows from at on: at least one, and so many at most
// or until the offset stop. It reports false after a failure.
func (b *batch) decode(stop, most int, readAhead bool) bool {
	keys := &b.lent
	if b.access == Strict {
		b.carried = append(b.carried[:0], b.previous...)
		keys, b.previous = &b.scratch, b.carried
		keys.Recycle()
	}
	data, at, previous, rows, count := b.block, b.at, b.previous, b.rows[:cap(b.rows)], 0
	rowsEnd, words := b.limits(data)
	if room := min(most, len(rows)); room > 1 && !b.old && stop <= rowsEnd {
		count, at = decodeWhole(rows[:room], data[:rowsEnd+3], at, stop)
		if count > 0 {
			previous = rows[count-1].Key
		}
	}
	for ; at < stop && count < most; count++ {
		word := data.word(at, words)
		shared, f := int(word&maxShortShared), flags(word>>16&15)
		suffixAt, payloadAt, end := plain(word, at)
		if word&suffixField == 0 {
			shared, suffixAt, payloadAt, end, f = b.measure(data, at)
		}
		if end > rowsEnd || shared > len(previous) {
			return b.fail(b.malformed(b.number))
		}
		switch suffix := data[suffixAt:payloadAt]; {
		case shared == 0 && f < packedSuffix:
			previous = suffix
		case f < packedSuffix:
			previous = join(keys, previous[:shared], suffix)
		default:
			previous = b.joinPacked(keys, previous[:shared], suffix)
			if previous == nil {
				return false
			}
		}
		if count == len(rows) {
			rows = b.grow(most)
		}
		r := &rows[count]
		r.Key, r.Payload, r.Kind = previous[:len(previous):len(previous)], data[payloadAt:end:end], row.Inline
		if f%packedSuffix != 0 {
			if err := b.setKind(r, f); err != nil {
				return b.fail(err)
			}
		}
		at = end
	}
	if count == 0 {
		return b.fail(b.malformed(b.number))
	}
	if readAhead { // while the caller works on this batch
		prefetch.Ahead(&data[0], b.at+max(at-b.at, readAheadBytes), min(at-b.at, MaxBlockBytes))
	}
	b.rows, b.at, b.previous, b.used = rows[:count], at, previous, max(b.used, count)
	return true
}

// decodeWhole is decode's loop for Inline rows that have their whole key, which most
// tables have nothing but. Three bytes of data follow the rows. It returns how many it
// has taken, and the offset after them.
func decodeWhole(rows []row.Row, data block, at, stop int) (count, next int) {
	for ; count < len(rows) && at < stop; count++ {
		word := binary.LittleEndian.Uint32(data[at : at+4 : at+4])
		keyAt, valueAt, end := plain(word, at)
		if !isWhole(word) || end > len(data)-3 {
			break
		}
		r := &rows[count]
		r.Key, r.Payload, r.Kind, at = data[keyAt:valueAt:valueAt], data[valueAt:end:end], row.Inline, end
	}
	return count, at
}

// join returns a key, with capacity past its end that may be read. So may wordBytes
// past the suffix, since whole words are quicker to copy than just enough.
func join(keys *row.Arena, prefix, suffix []byte) []byte {
	const mostPrefix = 4 * wordBytes
	size := len(prefix) + len(suffix)
	key := keys.Room(size + mostPrefix + wordBytes)
	keys.Keep(size)
	if len(prefix) > mostPrefix || cap(prefix) < mostPrefix || len(suffix) > wordBytes {
		copy(key[copy(key, prefix):], suffix)
		return key[:size]
	}
	to, from := (*[mostPrefix + wordBytes]byte)(key), (*[mostPrefix]byte)(prefix[:mostPrefix])
	moveWord(to[:], from[:])
	moveWord(to[wordBytes:], from[wordBytes:])
	moveWord(to[2*wordBytes:], from[2*wordBytes:])
	moveWord(to[3*wordBytes:], from[3*wordBytes:])
	moveWord(to[len(prefix):], suffix[:wordBytes])
	return key[:size]
}

func moveWord(to, from []byte) { *(*[wordBytes]byte)(to) = *(*[wordBytes]byte)(from) }

// joinPacked is join for a packed suffix. It returns nil after a failure.
func (b *batch) joinPacked(keys *row.Arena, prefix, packed []byte) []byte {
	size := dictionary.Size(packed)
	if b.unpacker == nil || size > maxPackedSuffix {
		b.fail(b.malformed(b.number))
		return nil
	}
	key := keys.Room(len(prefix) + size + dictionary.Slack)
	if _, err := b.unpacker.Unpack(key[copy(key, prefix):], packed); err != nil {
		b.fail(err)
		return nil
	}
	keys.Keep(len(prefix) + size)
	return key[:len(prefix)+size]
}

// grow returns more room for rows, with those so far in it.
func (b *batch) grow(most int) []row.Row {
	size := max(2*cap(b.rows), firstBatchRows)
	if most > firstBatchRows && most <= maxBatchRows {
		size = max(size, maxBatchRows)
	}
	rows := make([]row.Row, size)
	copy(rows, b.rows[:cap(b.rows)])
	b.rows = rows
	return rows
}

func (b *batch) fail(err error) bool {
	b.err, b.rows, b.used = err, b.rows[:0], cap(b.rows)
	return false
}
