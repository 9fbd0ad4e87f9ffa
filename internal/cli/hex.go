package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode"
)

// NotHexError says why text is not hex. It never repeats the text, which may be secret.
type NotHexError string

func (e NotHexError) Error() string { return string(e) }

const errNotDigit NotHexError = "it has a character other than 0-9 and a-f"

// DecodeHex reads hex digits of either case, with any white space among them
// and perhaps 0x before them.
func DecodeHex(text []byte) ([]byte, error) {
	decoded, err := io.ReadAll(NewHexReader(bytes.NewReader(text)))
	if err != nil {
		return nil, err
	}
	return decoded, nil
}

// NewHexReader is DecodeHex for text of any length.
func NewHexReader(text io.Reader) io.Reader { return &hexReader{text: bufio.NewReader(text)} }

type hexReader struct {
	text   *bufio.Reader
	digits int64
	begun  bool // it is too late for 0x
}

func (h *hexReader) Read(data []byte) (n int, err error) {
	for n < len(data) {
		data[n], err = h.pair()
		if err != nil {
			break
		}
		n++
	}
	return n, err
}

func (h *hexReader) pair() (byte, error) {
	first, err := h.character()
	if err != nil {
		return 0, err
	}
	high, ok := digitOf(first)
	if !ok {
		return 0, errNotDigit
	}
	second, err := h.character()
	low, ok := digitOf(second)
	mayBePrefix := !h.begun && first == '0'
	h.begun = true
	switch {
	case errors.Is(err, io.EOF):
		return 0, NotHexError(fmt.Sprintf("it has an odd number of hex digits, %d", h.digits+1))
	case err != nil:
		return 0, err
	case mayBePrefix && (second == 'x' || second == 'X'):
		return h.pair()
	case !ok:
		return 0, errNotDigit
	}
	h.digits += 2
	return high<<4 | low, nil
}

// character returns the next one that is not white space.
func (h *hexReader) character() (rune, error) {
	for {
		if r, _, err := h.text.ReadRune(); err != nil || !unicode.IsSpace(r) {
			return r, err
		}
	}
}

func digitOf(r rune) (value byte, ok bool) {
	switch {
	case '0' <= r && r <= '9':
		return byte(r - '0'), true
	case 'a' <= r && r <= 'f':
		return byte(r - 'a' + 10), true
	case 'A' <= r && r <= 'F':
		return byte(r - 'A' + 10), true
	}
	return 0, false
}
