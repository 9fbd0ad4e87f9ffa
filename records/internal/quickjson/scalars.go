package quickjson

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// sharedBytes is the largest document whose strings are all cut from one copy of it.
// That saves an allocation for each, and a string that is kept holds on to little.
const sharedBytes = 512

// ordinary is set for the ASCII bytes that stand for themselves in a string.
var ordinary = func() (table [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		table[b] = b != '"' && b != '\\'
	}
	return table
}()

const wordBytes = 8

// unusualIn sets the top bit of the lowest byte of word that is not ordinary, and of none
// below it. Each subtraction borrows first at the lowest byte that it looks for.
func unusualIn(word uint64) uint64 {
	const ones = 0x0101010101010101
	return (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & (ones * utf8.RuneSelf)
}

// plainEnd returns the end of the characters from start on that stand for themselves.
func plainEnd(data []byte, start int) int {
	for at := start; ; {
		for len(data)-at >= wordBytes {
			if marks := unusualIn(binary.LittleEndian.Uint64(data[at:])); marks != 0 {
				at += bits.TrailingZeros64(marks) / 8
				break
			}
			at += wordBytes
		}
		for at < len(data) && ordinary[data[at]] {
			at++
		}
		if at == len(data) || data[at] < utf8.RuneSelf {
			return at
		}
		_, size := utf8.DecodeRune(data[at:])
		if size == 1 {
			return at
		}
		at += size
	}
}

// plainString reads a string that has no escapes. It stays in place if there is none.
func (p *parser) plainString() ([]byte, bool) {
	if p.peek() != '"' {
		return nil, false
	}
	start := p.at + 1
	end := plainEnd(p.data, start)
	if end == len(p.data) || p.data[end] != '"' {
		return nil, false
	}
	p.at = end + 1
	return p.data[start:end], true
}

func (p *parser) string() (string, bool) {
	s, ok := p.plainString()
	switch {
	case !ok:
		return p.escapedString()
	case len(s) == 0 || len(p.data) > sharedBytes:
		return string(s), true
	case p.copied == "":
		p.copied = string(p.data)
	}
	end := p.at - 1
	return p.copied[end-len(s) : end], true
}

func (p *parser) escapedString() (string, bool) {
	if !p.takeByte('"') {
		return "", false
	}
	var s strings.Builder
	for {
		end := plainEnd(p.data, p.at)
		s.Write(p.data[p.at:end])
		p.at = end
		if p.takeByte('"') {
			return s.String(), true
		}
		r, ok := p.escape()
		if !ok {
			return "", false
		}
		s.WriteRune(r)
	}
}

func (p *parser) escape() (rune, bool) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if !p.takeByte('\\') {
		return 0, false
	}
	if i := strings.IndexByte(letters, p.peek()); i >= 0 {
		p.at++
		return rune(meanings[i]), true
	}
	const digits = 4
	if !p.takeByte('u') || len(p.data)-p.at < digits {
		return 0, false
	}
	n, err := strconv.ParseUint(string(p.data[p.at:p.at+digits]), 16, 16)
	p.at += digits
	return rune(n), err == nil && !utf16.IsSurrogate(rune(n))
}

// digits passes over the digits that are next, and returns them.
func (p *parser) digits() []byte {
	rest, n := p.data[p.at:], 0
	for n < len(rest) && rest[n]-'0' <= 9 {
		n++
	}
	p.at += n
	return rest[:n]
}

// wholePart returns the digits before any point, or none if they are malformed.
func (p *parser) wholePart() []byte {
	digits := p.digits()
	if len(digits) > 1 && digits[0] == '0' {
		return nil
	}
	return digits
}

func (p *parser) uint() (n uint64, ok bool) {
	digits := p.wholePart()
	const alwaysFit = 19
	if len(digits) > alwaysFit {
		n, err := strconv.ParseUint(string(digits), 10, 64)
		return n, err == nil
	}
	for _, digit := range digits {
		n = 10*n + uint64(digit-'0')
	}
	return n, len(digits) > 0
}

func (p *parser) int() (int64, bool) {
	negative := p.takeByte('-')
	n, ok := p.uint()
	if negative {
		return -int64(n), ok && n <= -math.MinInt64
	}
	return int64(n), ok && n <= math.MaxInt64
}

// number returns the next number, or nil if it is malformed.
func (p *parser) number() []byte {
	start := p.at
	p.takeByte('-')
	if len(p.wholePart()) == 0 || p.takeByte('.') && len(p.digits()) == 0 {
		return nil
	}
	if p.takeByte('e') || p.takeByte('E') {
		_ = p.takeByte('+') || p.takeByte('-')
		if len(p.digits()) == 0 {
			return nil
		}
	}
	return p.data[start:p.at]
}
