package jsonl

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/dreydb/drey/cmd/drey/internal/content"
)

// collector decodes the text of one field as it arrives. It keeps a long one in
// pieces, since a slice that grows to a gigabyte leaves several as garbage.
type collector struct {
	encoding encoding
	limit    int // on the decoded bytes
	// stage, if set, takes a field that is over the limit, through overflow.
	stage    StageFunc
	overflow *overflow

	text    []byte // not yet decoded; is reused
	pieces  [][]byte
	decoded int // bytes in pieces
}

const pieceBytes = 256 << 10

var (
	errNotUTF8   = errors.New("the text is not UTF-8; save the file as UTF-8, or give bytes that are not text in base64")
	errNotBase64 = errors.New("it is not base64")
	errNotHex    = errors.New("it is not pairs of hex digits")
)

func (c *collector) start(how encoding, limit int) {
	*c = collector{encoding: how, limit: limit, text: c.text[:0]}
}

func (c *collector) add(text []byte) error {
	from := len(c.text)
	c.text = append(c.text, text...)
	if c.encoding == asBase64 {
		c.text = c.text[:from+len(standardBase64(c.text[from:]))]
	}
	if len(c.text) < pieceBytes {
		return nil
	}
	if c.encoding == asText {
		return c.decode(len(content.WholeCharacters(c.text)))
	}
	// Whole groups go, but never the last, which alone may be short or padded.
	return c.decode((len(c.text) - 1) &^ 3)
}

// standardBase64 rewrites the URL alphabet and drops line breaks, in place.
func standardBase64(text []byte) []byte {
	if bytes.IndexByte(text, '-') < 0 && bytes.IndexByte(text, '_') < 0 && bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	for i, c := range text {
		switch c {
		case '-':
			text[i] = '+'
		case '_':
			text[i] = '/'
		}
	}
	return slices.DeleteFunc(text, endsLine)
}

// decode turns the first n bytes of text into a piece.
func (c *collector) decode(n int) (err error) {
	text, piece := c.text[:n], []byte{}
	switch c.encoding {
	case asText:
		if !utf8.Valid(text) {
			return errNotUTF8
		}
		piece = append(piece, text...)
	case asHex:
		if piece, err = hex.AppendDecode(piece, text); err != nil {
			return errNotHex
		}
	case asBase64:
		alphabet := base64.RawStdEncoding
		if n == len(c.text) && n%4 == 0 {
			alphabet = base64.StdEncoding
		}
		if piece, err = alphabet.AppendDecode(piece, text); err != nil {
			return errNotBase64
		}
	}
	c.text = slices.Delete(c.text, 0, n)
	return c.keep(piece)
}

func (c *collector) keep(piece []byte) error {
	if c.overflow != nil {
		return c.overflow.write(piece)
	}
	c.pieces, c.decoded = append(c.pieces, piece), c.decoded+len(piece)
	switch {
	case c.decoded <= c.limit:
		return nil
	case c.stage == nil:
		return fmt.Errorf("it is over the limit of %s bytes", humanize.Comma(int64(c.limit)))
	}
	c.overflow = startOverflow(c.stage)
	for _, piece := range c.pieces {
		if err := c.overflow.write(piece); err != nil {
			return err
		}
	}
	c.pieces = nil
	return nil
}

// finish returns the bytes, which are the caller's and not nil, unless they overflowed.
func (c *collector) finish() ([]byte, error) {
	if err := c.decode(len(c.text)); err != nil || c.overflow != nil {
		return nil, err
	}
	whole := c.pieces[0]
	if len(c.pieces) > 1 {
		whole = bytes.Join(c.pieces, nil)
	}
	c.pieces = nil
	return whole, nil
}
