// Package wire encodes the store's metadata: varints, and bytes with a length.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrVersion is the root of every error about data that a newer Drey wrote.
var ErrVersion = errors.New("drey: unknown format version")

// Encoder appends fields to itself.
type Encoder []byte

// Uint appends a varint.
func (e *Encoder) Uint(v uint64) { *e = binary.AppendUvarint(*e, v) }

// Int appends a size, a count or a time as the varint of its 64 bits.
func (e *Encoder) Int(v int64) { e.Uint(uint64(v)) }

// Bool appends 0 or 1.
func (e *Encoder) Bool(v bool) {
	if v {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
}

// Raw appends b with no length.
func (e *Encoder) Raw(b []byte) { *e = append(*e, b...) }

// Bytes appends b after its length.
func (e *Encoder) Bytes(b []byte) {
	e.Uint(uint64(len(b)))
	e.Raw(b)
}

// Decoder reads what an Encoder wrote. After a malformed field every read
// gives zero, so callers ask Done once, at the end.
type Decoder struct {
	src    []byte
	at     int
	failed bool
}

// NewDecoder returns a decoder whose results point into src.
func NewDecoder(src []byte) Decoder { return Decoder{src: src} }

// Fail marks the input as malformed.
func (d *Decoder) Fail() { d.at, d.failed = len(d.src), true }

// Done reports whether the input was well formed and is used up.
func (d *Decoder) Done() bool { return !d.failed && d.at == len(d.src) }

// Offset returns how many bytes have been read.
func (d *Decoder) Offset() int { return d.at }

// Uint reads a varint.
func (d *Decoder) Uint() uint64 {
	v, n := binary.Uvarint(d.src[d.at:])
	if n <= 0 {
		d.Fail()
		return 0
	}
	d.at += n
	return v
}

// Int reads what Encoder.Int wrote.
func (d *Decoder) Int() int64 { return int64(d.Uint()) }

// Size reads an Int that may not be negative.
func (d *Decoder) Size() int64 {
	v := d.Int()
	if v < 0 {
		d.Fail()
		return 0
	}
	return v
}

// Bool reads what Encoder.Bool wrote.
func (d *Decoder) Bool() bool { return d.Uint() != 0 }

// Count reads how many items follow, each of at least itemBytes. It refuses
// more than the input can hold, so the result is safe to allocate.
func (d *Decoder) Count(itemBytes int) int {
	n := d.Uint()
	if n > 0 && n > uint64((len(d.src)-d.at)/itemBytes) {
		d.Fail()
		return 0
	}
	return int(n)
}

// Raw reads n bytes.
func (d *Decoder) Raw(n int) []byte {
	if n > len(d.src)-d.at {
		d.Fail()
		return nil
	}
	d.at += n
	return d.src[d.at-n : d.at : d.at]
}

// Fixed64 reads eight little-endian bytes.
func (d *Decoder) Fixed64() uint64 {
	if b := d.Raw(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Bytes reads what Encoder.Bytes wrote.
func (d *Decoder) Bytes() []byte { return d.Raw(int(min(d.Uint(), math.MaxInt32))) }
