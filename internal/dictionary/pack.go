package dictionary

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// MinBytes is the length of the shortest string that packing can shrink.
const MinBytes = 5

// Encoder packs strings with one dictionary. It is not safe for concurrent use.
type Encoder struct {
	*Dictionary
	parser parser
}

// newEncoder returns an encoder for an expanded dictionary, or nil if that cannot
// spell every byte.
func newEncoder(d *Dictionary) *Encoder {
	m := newMatcher(d.spelled, max(d.symbols(), 1))
	for symbol := range d.spelled.places {
		m.index(uint16(symbol))
	}
	for b, symbol := range m.singles {
		if int(symbol) >= len(m.places) || !slices.Equal(m.of(symbol), []byte{byte(b)}) {
			return nil
		}
	}
	return &Encoder{Dictionary: d, parser: parser{symbols: m, thorough: d.dense != nil}}
}

// Clone returns an encoder for another goroutine, or nil if e is nil.
func (e *Encoder) Clone() *Encoder {
	if e == nil {
		return nil
	}
	return &Encoder{Dictionary: e.Dictionary, parser: parser{symbols: e.parser.symbols, thorough: e.parser.thorough}}
}

// Pack appends the packed form of text to dst, unless that gains too little to be
// worth unpacking at every read.
func (e *Encoder) Pack(dst, text []byte) (_ []byte, packed bool) {
	if len(text) < MinBytes || len(text) > MaxBytes {
		return dst, false
	}
	codes := e.parser.parse(text)
	if codes == nil {
		return dst, false
	}
	start := len(dst)
	dst = binary.AppendUvarint(dst, uint64(len(text)))
	if e.dense != nil {
		dst = e.dense.append(dst, codes)
	} else {
		for _, code := range codes {
			dst = binary.LittleEndian.AppendUint16(dst, code)
		}
	}
	if len(dst)-start >= len(text)-len(text)/16 {
		return dst[:start], false
	}
	return dst, true
}

// A parser cuts strings into codes, always taking the longest that fits.
type parser struct {
	symbols *matcher
	// thorough makes it look for repeats of any earlier byte, and not only of those
	// where a code began.
	thorough bool

	padded []byte
	codes  []uint16
	// recent is where each hash of four bytes was last seen. An entry that an earlier
	// string left is as good a guess as any, so it is never cleared.
	recent [1 << recentBits]uint16
}

const recentBits = 11

// parse returns the codes of text, valid until the next call. It gives up, and
// returns nil, as soon as text looks like noise.
func (p *parser) parse(text []byte) []uint16 {
	p.padded = append(slices.Grow(p.padded[:0], len(text)+Slack), text...)
	padded, codes := p.padded[:len(text)+Slack], p.codes[:0]
	clear(padded[len(text):])
	patience := 64 + len(text)/8
	for at := 0; at < len(text); {
		code, length := p.repeat(padded, at)
		if symbol, size := p.symbols.longest((*[Slack]byte)(padded[at:]), length-1, len(text)-at); size >= length {
			code, length = symbol, size
		}
		if p.thorough {
			for i := at + 1; i < at+min(length, Slack); i++ {
				*p.seen(padded, i) = uint16(i)
			}
		}
		codes, at = append(codes, code), at+length
		if 2*len(codes) > at+at/4+patience {
			p.codes = codes
			return nil
		}
	}
	p.codes = codes
	return codes
}

func (p *parser) seen(padded []byte, at int) *uint16 {
	return &p.recent[binary.LittleEndian.Uint32(padded[at:])*0x9E3779B1>>(32-recentBits)]
}

// repeat returns the code that repeats earlier bytes at an offset, and how many.
// That is 1 if there is no such code.
func (p *parser) repeat(padded []byte, at int) (code uint16, length int) {
	seen := p.seen(padded, at)
	from := int(*seen)
	*seen = uint16(at)
	if uint(at-from-1) >= maxDistance {
		return 0, 1
	}
	left := min(len(padded)-Slack-at, int(repeatLengths[len(repeatLengths)-1]))
	for length < left {
		differ := binary.LittleEndian.Uint64(padded[from+length:]) ^ binary.LittleEndian.Uint64(padded[at+length:])
		length += bits.TrailingZeros64(differ) / 8
		if differ != 0 {
			break
		}
	}
	length = min(length, left)
	if length < minRepeat {
		return 0, 1
	}
	class := min(length-minRepeat, len(repeatLengths)-1)
	for int(repeatLengths[class]) > length {
		class--
	}
	return uint16(repeatFlag | class<<distanceBits | (at - from - 1)), int(repeatLengths[class])
}
