package dictionary

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A dense dictionary writes a code as its class, in a Huffman code, and then as its
// place in that class. Bits fill each byte from the lowest up.
//
// Symbols 0 to 3 are a class each, and each further power of two is cut into two
// classes. Symbols are sorted by how common they are, so those of one class deserve
// about as many bits. Each length of repeat is a class too.
const (
	symbolClasses = 30
	classes       = symbolClasses + len(repeatLengths)
	maxClassBits  = 10

	denseCodeBytes = 4<<maxClassBits + 4*classes
)

func classOf(code uint16) int {
	switch {
	case code >= repeatFlag:
		return symbolClasses + int(code-repeatFlag)>>distanceBits
	case code < 4:
		return int(code)
	}
	placeBits := bits.Len16(code) - 2
	return 2*placeBits + int(code>>placeBits)
}

// spanOf returns the first code of a class, and how many bits a place in it takes.
func spanOf(class int) (first uint16, placeBits uint8) {
	switch {
	case class >= symbolClasses:
		return uint16(repeatFlag + (class-symbolClasses)<<distanceBits), distanceBits
	case class < 4:
		return uint16(class), 0
	}
	placeBits = uint8(class/2 - 1)
	return uint16(2+class%2) << placeBits, placeBits
}

// denseCode is a canonical Huffman code of the classes.
type denseCode struct {
	// byClass is for writing. There, value is the class's bits.
	byClass [classes]classBits
	// byBits is for reading, by the next bits. There, value is the class's first code.
	byBits [1 << maxClassBits]classBits
}

type classBits struct {
	value uint16
	// length is the bits of the class, and total those of the place too.
	length, total uint8
}

// newDenseCode returns nil unless the lengths make a complete code.
func newDenseCode(lengths [classes]uint8) *denseCode {
	c, next, placed := new(denseCode), 0, 0
	for length := uint8(1); length <= maxClassBits; length++ {
		next <<= 1
		half := 1 << (length - 1)
		copy(c.byBits[half:], c.byBits[:half]) // the shorter codes, whatever bit follows them
		for class := range lengths {
			if lengths[class] != length {
				continue
			}
			first, placeBits := spanOf(class)
			reversed := bits.Reverse16(uint16(next)) >> (16 - length)
			c.byClass[class] = classBits{reversed, length, length + placeBits}
			c.byBits[reversed] = classBits{first, length, length + placeBits}
			next, placed = next+1, placed+1
		}
	}
	if next != len(c.byBits) || placed != classes {
		return nil
	}
	return c
}

// huffmanLengths returns the bits that each class deserves. Rare classes are counted
// as ever less rare, until none needs more than maxClassBits.
func huffmanLengths(counts [classes]int) (lengths [classes]uint8) {
	type subtree struct {
		count   int
		members uint64
	}
	for floor := 1; ; floor *= 2 {
		var trees []subtree
		for class, count := range counts {
			trees = append(trees, subtree{max(count, floor), 1 << class})
		}
		clear(lengths[:])
		for len(trees) > 1 {
			slices.SortStableFunc(trees, func(a, b subtree) int { return a.count - b.count })
			joined := subtree{trees[0].count + trees[1].count, trees[0].members | trees[1].members}
			for class := range lengths {
				lengths[class] += uint8(joined.members >> class & 1)
			}
			trees = append(trees[2:], joined)
		}
		if slices.Max(lengths[:]) <= maxClassBits {
			return lengths
		}
	}
}

func (c *denseCode) append(dst []byte, codes []uint16) []byte {
	var pending uint64
	var count uint8
	for _, code := range codes {
		class := c.byClass[classOf(code)]
		place := uint64(code) & (1<<((class.total-class.length)%64) - 1)
		pending |= (uint64(class.value) | place<<(class.length%64)) << (count % 64)
		count += class.total
		if count >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(pending))
			pending, count = pending>>32, count-32
		}
	}
	for range (count + 7) / 8 {
		dst, pending = append(dst, byte(pending)), pending>>8
	}
	return dst
}

// Dense codes are read into so many bytes of plain ones at a time.
const groupBytes = 256

// read turns dense codes, from a bit of src on, into plain ones. It returns those, and
// the bit that it has come to. The bits that pad the last byte may read as more codes,
// which the string has no room for.
func (c *denseCode) read(into *[groupBytes]byte, src []byte, bit int) (plain []byte, next int) {
	used := 0
	for ; used <= len(into)-4 && bit < 8*len(src); used += 4 { // a word has the bits of two codes
		word := wordAt(src, bit>>3) >> (bit & 7)
		first := c.byBits[word%(1<<maxClassBits)]
		rest := word >> (first.total % 64)
		second := c.byBits[rest%(1<<maxClassBits)]
		binary.LittleEndian.PutUint32(into[used:], first.code(word)|second.code(rest)<<16)
		bit += int(first.total + second.total)
	}
	return into[:used], bit
}

func (c classBits) code(word uint64) uint32 {
	return uint32(c.value) + uint32(word&(1<<(c.total%64)-1)>>(c.length%64))
}

// wordAt returns eight bytes, of which those past the end are zeros.
func wordAt(src []byte, at int) uint64 {
	if at+8 <= len(src) {
		return binary.LittleEndian.Uint64(src[at:])
	}
	var padded [8]byte
	copy(padded[:], src[at:])
	return binary.LittleEndian.Uint64(padded[:])
}
