package table

import (
	"encoding/binary"
	"math"

	"github.com/dreydb/drey/internal/row"
)

// A block of data is rows, and then what it takes to search and to count them:
//
//	rows | offset of each restart u16 | restarts u16 | totals of the blocks before
//	totals  keys u32 | tombstones u32 | bytes u64
//
// A row has only the end of its key. The rest it shares with the row before. A
// restart shares nothing but what it has in common with the block's first key too,
// so reading can begin there. A row that shares nothing is lent in place.
//
//	short  shared u8 | suffix size, 7 bits, not 0 | wide, 1 bit | flags, 4 bits
//	       | payload size, 4 bits, or 12 if wide                  | suffix | payload
//	long   0 | 0x80 | flags u8 | shared uv | suffix size uv | payload size uv | suffix | payload
//
// Two zeros end the rows. They are the offset of the first restart.
type block []byte

const (
	totalsBytes = 16
	// minTrailerBytes always follow the rows, so reading a little past one is safe.
	minTrailerBytes = 2 + 2 + totalsBytes

	suffixField     = 0x7F << 8
	wideFlag        = 1 << 15
	maxShortShared  = 0xFF
	maxShortSuffix  = 0x7F
	maxNarrow       = 0xF
	maxShortPayload = 0xFFF

	// maxPackedSuffix bounds the part of a key that is packed, and so the stack that
	// comparing it takes.
	maxPackedSuffix = 224
)

// flags is a place in kinds, and packedSuffix.
type flags uint8

const packedSuffix flags = 8

const noKind = row.Prune // which no table holds

var kinds = [packedSuffix]row.Kind{
	row.Inline, row.Pointer, row.Expiring, row.Expiring | row.Pointer, row.Tombstone,
	row.Packed, row.Packed | row.Expiring, noKind,
}

func flagsOf(kind row.Kind) flags {
	if kind.IsPacked() {
		return 5 + flags(kind&row.Expiring/row.Expiring)
	}
	return flags(kind)
}

func appendHeader(dst []byte, f flags, shared, suffix, payload int) []byte {
	switch low := byte(f) | byte(payload<<4); {
	case shared > maxShortShared || suffix > maxShortSuffix || payload > maxShortPayload:
		dst = append(dst, 0, wideFlag>>8, byte(f))
		return binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(shared)), uint64(suffix)), uint64(payload))
	case payload > maxNarrow:
		return append(dst, byte(shared), byte(suffix)|wideFlag>>8, low, byte(payload>>4))
	default:
		return append(dst, byte(shared), byte(suffix), low)
	}
}

// A stored row is known by where its parts are in its block. Five separate results
// stay in registers, where a struct would not.
//
// Whatever passes over many rows takes word and short inline, and calls measure only
// for a word with no suffixField.

// word returns the first four bytes of a row, or 0 if it lies at or past limit.
func (b block) word(at, limit int) uint32 {
	if at >= limit {
		return 0
	}
	return binary.LittleEndian.Uint32(b[at : at+4 : at+4])
}

// short measures a row in the short form.
func short(word uint32, at int) (shared, suffixAt, payloadAt, end int, f flags) {
	wide := word >> 15 & 1
	suffixAt = at + 3 + int(wide)
	payloadAt = suffixAt + int(word>>8&maxShortSuffix)
	return int(word & maxShortShared), suffixAt, payloadAt, payloadAt + int(word>>20&(maxNarrow|-wide)), flags(word >> 16 & 15)
}

// limits returns where the rows of a block end at the latest, and the limit for word.
func (r *reader) limits(b block) (rowsEnd, words int) {
	if r.old {
		return len(b), 0
	}
	return len(b) - minTrailerBytes, len(b) - 3
}

// These stand for the end of a row that is not there. Either is past any block.
const (
	noMoreRows   = math.MaxInt32
	malformedRow = math.MaxInt32 - 1
)

// measure finds the parts of any row. They may lie past the block's limit.
func (r *reader) measure(b block, at int) (shared, suffixAt, payloadAt, end int, f flags) {
	if r.old {
		return b.measureOld(at)
	}
	switch word := b.word(at, len(b)-3); {
	case at >= len(b)-3:
		return 0, 0, 0, malformedRow, 0
	case word&suffixField != 0:
		return short(word, at)
	case uint16(word) == 0:
		return 0, 0, 0, noMoreRows, 0
	case uint16(word) != wideFlag:
		return 0, 0, 0, malformedRow, 0
	}
	var sizes [3]int
	suffixAt = at + 3
	for i := range sizes {
		size, used := binary.Uvarint(b[suffixAt:])
		if used <= 0 || size > maxFileBytes/4 || i == 1 && size == 0 {
			return 0, 0, 0, malformedRow, 0
		}
		sizes[i], suffixAt = int(size), suffixAt+used
	}
	return sizes[0], suffixAt, suffixAt + sizes[1], suffixAt + sizes[1] + sizes[2], flags(b[at+2] & 15)
}

// kindOf returns the kind of a row with a payload of a size, or noKind if the table
// can have no such row.
func (r *reader) kindOf(f flags, payloadBytes int) row.Kind {
	kind := kinds[f%packedSuffix]
	if kind.Expires() && payloadBytes < row.ExpiryBytes || kind.IsPacked() && r.dictionary == nil {
		return noKind
	}
	return kind
}

// restarts is the offsets of the rows where reading can begin.
type restarts []byte

func (list restarts) count() int       { return len(list) / 2 }
func (list restarts) offset(i int) int { return int(binary.LittleEndian.Uint16(list[2*i:])) }

// restartsOf returns a block's restarts, which are none if it is malformed, and
// where its rows end.
func (r *reader) restartsOf(b block) (list restarts, rowsEnd int) {
	if r.old {
		return b.restartsOfOld(), len(b)
	}
	end := len(b) - totalsBytes - 2
	if end < 0 {
		return nil, 0
	}
	rowsEnd = end - 2*int(binary.LittleEndian.Uint16(b[end:]))
	if rowsEnd <= 0 {
		return nil, 0
	}
	return restarts(b[rowsEnd:end]), rowsEnd
}

func appendTotals(dst []byte, t Totals) []byte {
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, uint32(t.Keys)), uint32(t.Tombstones))
	return binary.LittleEndian.AppendUint64(dst, uint64(t.Bytes))
}

// totalsBefore needs a block of the present version that has restarts.
func (b block) totalsBefore() Totals {
	stored := b[len(b)-totalsBytes:]
	return Totals{
		Keys: int64(binary.LittleEndian.Uint32(stored)), Tombstones: int64(binary.LittleEndian.Uint32(stored[4:])),
		Bytes: int64(binary.LittleEndian.Uint64(stored[8:]) % (1 << 60)),
	}
}
