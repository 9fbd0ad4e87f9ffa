package dictionary

import (
	"encoding/binary"
	"math/bits"
)

// A matcher finds the longest symbol that a string starts with.
//
// It is a hash table of the symbols. To spare it a probe for every length, a second
// table says which lengths are worth trying after the first 2, 4, 8, 16 and 24
// bytes. That one holds no keys, so it may name too many lengths, but never too few.
type matcher struct {
	spellings
	// slots has 16 bits of a symbol's hash, above its number plus one. Zero is free.
	slots []uint32
	// lengths has a bit for each of eight lengths.
	lengths []uint8
	// filter has a bit set for each symbol, which rules out most others at less cost
	// than a probe.
	filter []uint8
	// shift leaves as much of a hash as indexes any of the three.
	shift   uint
	singles [256]uint16
}

// newMatcher returns a matcher with room for so many symbols, none of them indexed.
func newMatcher(s spellings, symbols int) *matcher {
	slotBits := bits.Len(uint(2*symbols - 1))
	size := 1 << slotBits
	return &matcher{spellings: s, slots: make([]uint32, size), lengths: make([]uint8, size), filter: make([]uint8, size), shift: uint(64 - slotBits)}
}

// prefixes is the start of a string, ready to be hashed at any length.
type prefixes struct {
	words [4]uint64
	// before has the hash of the words before each.
	before [4]uint64
}

func mix(hash, word uint64) uint64 { return (bits.RotateLeft64(hash, 29) ^ word) * 0x9E3779B97F4A7C15 }

func (p *prefixes) load(text *[Slack]byte) {
	w0, w1, w2 := binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:]), binary.LittleEndian.Uint64(text[16:])
	p.words[0], p.words[1], p.words[2], p.words[3] = w0, w1, w2, binary.LittleEndian.Uint64(text[24:])
	p.before[1] = mix(1, w0)
	p.before[2] = mix(p.before[1], w1)
	p.before[3] = mix(p.before[2], w2)
}

func (p *prefixes) hash(length uint) uint64 {
	past := uint64(1) << (length % 8 * 8) // this bit tells zeros from nothing
	return mix(p.before[length/8%4], p.words[length/8%4]&(past-1)|past)
}

func (m *matcher) lengthsAfter(hash uint64) *uint8 { return &m.lengths[hash>>(m.shift%64)] }

func filterBit(hash uint64) uint8 { return 1 << (hash >> 29 % 8) }

// index makes a symbol one that longest can find.
func (m *matcher) index(symbol uint16) {
	var padded [Slack]byte
	length := uint(copy(padded[:], m.of(symbol)))
	if length == 1 {
		m.singles[padded[0]] = symbol
		return
	}
	var p prefixes
	p.load(&padded)
	prefix := p.before[length/8]
	if length < 8 {
		prefix = p.hash(min(length&^1, 4))
	}
	*m.lengthsAfter(prefix) |= 1 << (length % 8)
	hash := p.hash(length)
	slot := int(hash >> m.shift)
	m.filter[slot] |= filterBit(hash)
	for m.slots[slot] != 0 {
		slot = (slot + 1) % len(m.slots)
	}
	m.slots[slot] = uint32(hash>>16)&^0xFFFF | uint32(symbol+1)
}

// longest returns the longest symbol at the start of text that has more than least
// bytes and at most most. Failing that it returns the symbol of the first byte.
func (m *matcher) longest(text *[Slack]byte, least, most int) (symbol uint16, length int) {
	var p prefixes
	p.load(text)
	worth := uint32(*m.lengthsAfter(p.hash(2))&0x0C|*m.lengthsAfter(p.hash(4))&0xF0) |
		uint32(*m.lengthsAfter(p.before[1]))<<8 | uint32(*m.lengthsAfter(p.before[2]))<<16 | uint32(*m.lengthsAfter(p.before[3]))<<24
	worth &= uint32(uint64(2)<<(min(most, maxSymbolBytes)%64)-1) &^ uint32(uint64(2)<<(min(least, maxSymbolBytes)%64)-1)
	for worth != 0 {
		length := uint(bits.Len32(worth) - 1)
		worth &^= 1 << (length % 32)
		hash := p.hash(length)
		slot := int(hash >> (m.shift % 64))
		if m.filter[slot]&filterBit(hash) == 0 {
			continue
		}
		for ; m.slots[slot] != 0; slot = (slot + 1) & (len(m.slots) - 1) {
			if found := m.slots[slot]; found>>16 == uint32(hash>>16)>>16 && string(m.of(uint16(found)-1)) == string(text[:length]) {
				return uint16(found) - 1, int(length)
			}
		}
	}
	return m.singles[text[0]], 1
}
