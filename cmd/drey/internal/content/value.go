// Package content carries values of any size into a store and out of it, in bounded
// memory. Small ones go as slices, which is quicker, and large ones as streams.
package content

import (
	"io"
	"unicode/utf8"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// chunkBytes is how much of a value is read at a time. It is whole groups of base64.
const chunkBytes = 3 << 16

// Value is a value on its way out. It is valid until its transaction ends.
type Value struct {
	small []byte
	large *io.SectionReader // or nil
}

// Bytes returns a value that is in memory.
func Bytes(data []byte) Value { return Value{small: data} }

// Of returns the value of a key, or [drey.ErrNotFound]. One of up to 1 GiB has been
// verified, so that no part of a damaged one is printed. Any larger is not worth reading
// twice, and fails only when its damage is reached.
func Of(bucket drey.Bucket, key []byte) (Value, error) {
	large, err := bucket.Reader(key)
	v := Value{large: large}
	if err == nil && v.Size() <= cli.MaxValueBytes {
		err = v.Each(func([]byte) error { return nil })
	}
	return v, err
}

// At returns the value that a cursor over bucket is on.
func At(tx drey.Tx, bucket drey.Bucket, cursor *drey.Cursor) (Value, error) {
	if cursor.ValueSize() > chunkBytes {
		return Of(bucket, cursor.Key())
	}
	return Bytes(cursor.Value()), tx.Err() // or a damaged value would pass for an empty one
}

// Size returns how many bytes the value has.
func (v Value) Size() int64 {
	if v.large != nil {
		return v.large.Size()
	}
	return int64(len(v.small))
}

// Each hands the value to use in chunks, each valid during its call. All but the last
// have a multiple of three bytes. It may be called again.
func (v Value) Each(use func(chunk []byte) error) error {
	return v.each(func(chunk []byte) []byte { return chunk }, use)
}

// EachText is Each with chunks of any size, which cut no character of UTF-8 in two.
func (v Value) EachText(use func(chunk []byte) error) error { return v.each(WholeCharacters, use) }

func (v Value) each(trim func([]byte) []byte, use func([]byte) error) error {
	if v.large == nil {
		return use(v.small)
	}
	buf := make([]byte, min(v.Size(), chunkBytes))
	for at := int64(0); at < v.Size(); {
		chunk := buf[:min(v.Size()-at, chunkBytes)]
		if n, err := v.large.ReadAt(chunk, at); n < len(chunk) {
			return err
		}
		if at+int64(len(chunk)) < v.Size() {
			chunk = trim(chunk)
		}
		if err := use(chunk); err != nil {
			return err
		}
		at += int64(len(chunk))
	}
	return nil
}

// WholeCharacters returns text without the start of a character that it may end in.
func WholeCharacters(text []byte) []byte {
	for at := len(text) - 1; at >= max(len(text)-utf8.UTFMax+1, 0); at-- {
		if utf8.RuneStart(text[at]) && !utf8.FullRune(text[at:]) {
			return text[:at]
		}
	}
	return text
}
