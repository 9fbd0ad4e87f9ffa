package table

import (
	"encoding/binary"
	"math/bits"
)

// The hash index takes a Get straight to its row: one cache line of the index,
// then the restart that the row follows. A page holds buckets of one cache line each:
//
//	12 tags u8 | overflow u32 | 12 places u32
//	place: 6 more bits of the hash | block, and the offset in it, 26 bits
//
// A tag is 8 bits of the hash, never 0, which marks a free slot. A row whose
// bucket is full goes to the next one in its ring, and sets the bit for its tag
// in the overflow word of each bucket that it passes. So a lookup mostly reads
// one page, and an absent key touches a block about once in 1,500 lookups.
type bucket [bucketBytes]byte

const (
	bucketBytes = 64
	bucketSlots = 12
	percentFull = 85
	overflowAt  = 12
	placesAt    = 16

	placeBits = 26
	placeMask = 1<<placeBits - 1
)

// An entry is a row's hash with its place in the low bits, which the index
// does not otherwise use.
type entry uint64

func newEntry(hash uint64, place int) entry { return entry(hash&^placeMask | uint64(place)) }

// home returns the bucket where a hash belongs.
func home(hash uint64, buckets int) int { return int((hash >> 40) * uint64(buckets) >> 24) }

// following returns the next bucket in a ring.
func following(n, ring int) int {
	if uint32(n+1)%uint32(ring) == 0 {
		return n + 1 - ring
	}
	return n + 1
}

func tagOf(hash uint64) byte { return max(byte(hash>>32), 1) }

func overflowBit(tag byte) uint32 { return 1 << (tag % 32) }

// matching returns a set of the slots whose tag is tag, as bit 8*slot%64+slot/8.
func (b *bucket) matching(tag byte) uint64 {
	const ones, low7 = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F
	first := binary.LittleEndian.Uint64(b[:]) ^ ones*uint64(tag)
	rest := binary.LittleEndian.Uint64(b[8:]) ^ ones*uint64(tag)
	// Adding low7 carries into a byte's top bit unless its low bits are zero.
	first = ^(first&low7 + low7 | first | low7)
	rest = ^(rest&low7 + low7 | rest | low7) & 0xFFFFFFFF
	return first>>7 | rest>>6
}

// place returns what the first of some matching slots holds, unless the further bits
// of the hash rule that out.
func (b *bucket) place(slots, hash uint64) (place uint32, ok bool) {
	bit := uint(bits.TrailingZeros64(slots))
	place = binary.LittleEndian.Uint32(b[(placesAt+4*(bit/8+bit%8*8))%bucketBytes&^3:])
	return place & placeMask, (place^uint32(hash))>>placeBits == 0
}

func (b *bucket) overflows(tag byte) bool {
	return binary.LittleEndian.Uint32(b[overflowAt:])&overflowBit(tag) != 0
}

// fillBuckets builds the index in buckets, which must be zero. It fails if chance
// puts too many rows in one ring.
func fillBuckets(buckets []byte, ring int, entries []entry) bool {
	used := make([]uint8, len(buckets)/bucketBytes)
	for _, e := range entries {
		n, tag := home(uint64(e), len(used)), tagOf(uint64(e))
		for passed := 0; used[n] == bucketSlots; passed++ {
			if passed == ring {
				return false
			}
			overflow := buckets[n*bucketBytes+overflowAt:]
			binary.LittleEndian.PutUint32(overflow, binary.LittleEndian.Uint32(overflow)|overflowBit(tag))
			n = following(n, ring)
		}
		b := (*bucket)(buckets[n*bucketBytes:])
		b[used[n]] = tag
		binary.LittleEndian.PutUint32(b[placesAt+4*used[n]:], uint32(e))
		used[n]++
	}
	return true
}
