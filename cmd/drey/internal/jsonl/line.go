package jsonl

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

// Line writes one object, field by field. Unlike encoding/json it streams a
// value of any size, and escapes the C1 controls.
type Line struct {
	out    *bufio.Writer // keeps its first error, for End
	hex    bool
	fields int
	// err is why a value is not whole. Its string is then left open, so that the line
	// cannot be taken for one that is.
	err error
}

// Begin starts a line. With hex set, it writes all data in hex.
func Begin(out *bufio.Writer, hex bool) *Line {
	_ = out.WriteByte('{')
	return &Line{out: out, hex: hex}
}

// Literal adds a field whose value is JSON already.
func (l *Line) Literal(name, value string) *Line {
	if l.err != nil {
		return l
	}
	if l.fields++; l.fields > 1 {
		_ = l.out.WriteByte(',')
	}
	_, _ = l.out.WriteString(`"` + name + `":` + value)
	return l
}

// Number adds a whole number.
func (l *Line) Number(name string, n int64) *Line {
	return l.Literal(name, strconv.FormatInt(n, 10))
}

// Text adds the command's own words.
func (l *Line) Text(name, text string) *Line {
	return l.Literal(name, `"`+escape.JSON.String(text)+`"`)
}

// Bytes adds the user's data, exactly. The field's name says how it is encoded.
func (l *Line) Bytes(name string, data []byte) *Line {
	how := l.encodingFor(isText(data))
	l.Literal(name+string(how), `"`)
	_ = l.encode(how, data)
	_ = l.out.WriteByte('"')
	return l
}

var errNotText = errors.New("the value is not text")

// Value is Bytes for a value of any size. It reads a text twice, since only its end
// shows that it is one.
func (l *Line) Value(name string, value content.Value) *Line {
	text := !l.hex && value.EachText(func(chunk []byte) error {
		if !isText(chunk) {
			return errNotText
		}
		return nil
	}) == nil
	how, each := l.encodingFor(text), value.Each
	if how == asText {
		each = value.EachText
	}
	l.Literal(name+string(how), `"`)
	l.err = each(func(chunk []byte) error { return l.encode(how, chunk) })
	if l.err == nil {
		_ = l.out.WriteByte('"')
	}
	return l
}

// path adds the names that lead to a bucket, all in one encoding.
func (l *Line) path(names [][]byte) *Line { return l.namedPath("bucket", names) }

func (l *Line) namedPath(field string, names [][]byte) *Line {
	if len(names) == 0 {
		return l
	}
	how := l.encodingFor(!slices.ContainsFunc(names, func(name []byte) bool { return !isText(name) }))
	l.Literal(field+string(how), "[")
	for i, name := range names {
		if i > 0 {
			_ = l.out.WriteByte(',')
		}
		_ = l.out.WriteByte('"')
		_ = l.encode(how, name)
		_ = l.out.WriteByte('"')
	}
	_ = l.out.WriteByte(']')
	return l
}

// isText counts NUL as binary: a big-endian number is often valid UTF-8, and
// many readers of JSON refuse or cut a string that holds one.
func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 && utf8.Valid(data) }

func (l *Line) encodingFor(text bool) encoding {
	switch {
	case l.hex:
		return asHex
	case text:
		return asText
	}
	return asBase64
}

// encode writes some of the inside of a string. In base64, only the last part may be
// other than a multiple of three bytes.
func (l *Line) encode(how encoding, data []byte) error {
	const chunkBytes = 3 << 10 // whole groups of base64
	switch how {
	case asText:
		escape.JSON.Write(l.out, data)
	case asHex:
		_, _ = hex.NewEncoder(l.out).Write(data)
	case asBase64:
		for chunk := range slices.Chunk(data, chunkBytes) {
			if _, err := l.out.Write(base64.StdEncoding.AppendEncode(l.out.AvailableBuffer(), chunk)); err != nil {
				break
			}
		}
	}
	_, err := l.out.Write(nil) // which gives the first error of any write
	return err
}

// Expiry adds when a key lapses, if it does.
func (l *Line) Expiry(at time.Time) *Line {
	switch at = at.UTC(); {
	case at.IsZero():
		return l
	case at.Year() > 9999: // beyond RFC 3339
		return l.Number("expiry_ms", at.UnixMilli())
	}
	return l.Text("expiry", at.Format(time.RFC3339Nano))
}

// End finishes the line, and returns any error of writing it or of reading its value.
func (l *Line) End() error {
	if l.err != nil {
		_ = l.out.WriteByte('\n')
		return l.err
	}
	_, err := l.out.WriteString("}\n")
	return err
}
