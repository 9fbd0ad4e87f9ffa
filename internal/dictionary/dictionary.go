// Package dictionary packs short strings one at a time, with a dictionary that it
// learns from a sample of them. Any one can then be unpacked by itself, at the cost
// of one small copy for each code.
//
// A packed string is its length and then codes of 16 bits. A code stands for a
// symbol of the dictionary, or repeats earlier bytes of the same string:
//
//	symbol  0 | number, 15 bits
//	repeat  1 | length, 5 bits | distance - 1, 10 bits
//
// Symbols are learned by joining neighbours that often occur together, an idea
// from byte pair encoding. So a dictionary is stored as two numbers for each:
//
//	identity, 16 | dense u8 | bits of each class u8, if dense | symbols
//	symbol  left u16 | right u16, or else 0xFFFF | a byte u16
//
// The commonest symbols come first. A dense dictionary makes use of that, and
// writes each code in as few bits as it deserves (dense.go).
package dictionary

import (
	"encoding/binary"
)

// ID is the random identity of a dictionary, which all its copies share.
type ID [16]byte

const (
	// MaxBytes is the length of the longest string that is packed.
	MaxBytes = 8 << 10
	// Slack is how many bytes past a string's end unpacking may write to.
	Slack = 32

	maxSymbols     = 1 << 15
	maxSymbolBytes = Slack - 1
	pairBytes      = 4
	singleByte     = 0xFFFF

	repeatFlag   = maxSymbols
	distanceBits = 10
	maxDistance  = 1 << distanceBits
	minRepeat    = 4
)

// repeatLengths is what the length in a repeat stands for.
var repeatLengths = [32]uint16{
	4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
	20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 64, 160, 512,
}

// Dictionary unpacks strings. It never changes, and is safe for concurrent use.
type Dictionary struct {
	ID ID
	// stored is the form that files hold, of which pairs is the end.
	stored, pairs []byte
	// dense is nil if codes are written as they are.
	dense *denseCode
	// spelled is empty unless the dictionary is expanded.
	spelled spellings
}

// spellings is the bytes of each symbol.
type spellings struct {
	// places has each symbol's offset in text, above its length.
	places []uint32
	// text has Slack bytes of capacity to spare.
	text []byte
}

const lengthBits = 5

func (s *spellings) add(symbol []byte) {
	s.places = append(s.places, uint32(len(s.text)<<lengthBits|len(symbol)))
	s.text = append(s.text, symbol...)
}

func (s *spellings) of(symbol uint16) []byte {
	place := s.places[symbol]
	return s.text[place>>lengthBits:][:place&maxSymbolBytes]
}

// parse returns the dictionary that stored holds, and goes on using those bytes.
// It is quick, and the result unpacks slowly until it is expanded.
func parse(stored []byte) (d *Dictionary, ok bool) {
	d = &Dictionary{stored: stored}
	if len(stored) <= len(d.ID) {
		return nil, false
	}
	rest := stored[copy(d.ID[:], stored):]
	switch {
	case rest[0] == 0:
		d.pairs = rest[1:]
	case rest[0] == 1 && len(rest) > classes:
		d.dense, d.pairs = newDenseCode([classes]uint8(rest[1:])), rest[1+classes:]
		if d.dense == nil {
			return nil, false
		}
	default:
		return nil, false
	}
	return d, len(d.pairs)%pairBytes == 0 && d.symbols() <= maxSymbols
}

// Stored returns the form that files hold.
func (d *Dictionary) Stored() []byte { return d.stored }

func (d *Dictionary) symbols() int { return len(d.pairs) / pairBytes }

// expand spells out every symbol, and reports whether all are well formed. It must
// come before any concurrent use.
func (d *Dictionary) expand() bool {
	s := spellings{places: make([]uint32, 0, d.symbols()), text: make([]byte, 0, d.symbols()*typicalSymbolBytes)}
	var symbol [Slack]byte
	for number := range d.symbols() {
		size := d.spell(&symbol, uint16(number))
		if size == 0 {
			return false
		}
		s.add(symbol[:size])
	}
	s.text = append(make([]byte, 0, len(s.text)+Slack), s.text...)
	d.spelled = s
	return true
}

const typicalSymbolBytes = 10

// ExpandedBytes estimates the heap that a dictionary of a stored size holds once it
// is expanded.
func ExpandedBytes(stored int64) int64 {
	return stored / pairBytes * (2*pairBytes + typicalSymbolBytes)
}

// memoryBytes returns the heap that an expanded dictionary holds, or 0 for nil.
func (d *Dictionary) memoryBytes() int64 {
	if d == nil {
		return 0
	}
	const fixedBytes = 256
	size := fixedBytes + len(d.stored) + 4*len(d.spelled.places) + len(d.spelled.text)
	if d.dense != nil {
		size += denseCodeBytes
	}
	return int64(size)
}

// spell writes a symbol by following its pairs, and returns its length, or 0 if it
// is malformed.
func (d *Dictionary) spell(out *[Slack]byte, symbol uint16) (size int) {
	var rights [maxSymbolBytes]uint16
	for waiting := 0; int(symbol) < d.symbols() && size+waiting < maxSymbolBytes; {
		pair := binary.LittleEndian.Uint32(d.pairs[pairBytes*int(symbol):])
		if left, right := uint16(pair), uint16(pair>>16); left != singleByte {
			symbol, rights[waiting] = left, right
			waiting++
			continue
		}
		out[size] = byte(pair >> 16)
		size++
		if waiting == 0 {
			return size
		}
		waiting--
		symbol = rights[waiting]
	}
	return 0
}
