// Package blob is the value files, where large values live so that merges
// copy a pointer and not the value.
//
// A value file is its values, one after another, and nothing else. A plain
// value is stored as it is, so that it can be lent straight from a mapping,
// and its checksum is in its pointer. In a store that compresses or encrypts,
// a value is framed instead, as chunks of 64 KiB:
//
//	size u32 | sealed(packed(chunk))
package blob

import (
	"encoding/binary"
	"fmt"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// MaxValueBytes is the size of the largest value.
const MaxValueBytes = 1 << 30

const (
	chunkBytes       = 64 << 10
	frameHeaderBytes = 4
	maxFrameBytes    = chunkBytes + 64
)

// Pointer says where a value is.
type Pointer struct {
	File     uint64
	Offset   int64
	Stored   int64 // bytes that it takes in the file
	Length   int64 // of the value itself
	Framed   bool
	Checksum uint64 // of a plain value
}

// End returns the offset just past the value.
func (p Pointer) End() int64 { return p.Offset + p.Stored }

// Compressed reports whether the value takes less room than it is long.
func (p Pointer) Compressed() bool { return p.Stored < p.Length }

// Append appends the pointer's encoding to dst:
//
//	file | offset | length | framed | stored if framed, else checksum u64
func (p Pointer) Append(dst []byte) []byte {
	e := wire.Encoder(dst)
	e.Uint(p.File)
	e.Int(p.Offset)
	e.Int(p.Length)
	e.Bool(p.Framed)
	if p.Framed {
		e.Int(p.Stored)
		return e
	}
	return binary.LittleEndian.AppendUint64(e, p.Checksum)
}

// ParsePointer decodes what Append wrote.
func ParsePointer(src []byte) (Pointer, error) {
	d := wire.NewDecoder(src)
	p := Pointer{File: d.Uint(), Offset: d.Size(), Length: d.Size(), Framed: d.Bool()}
	if p.Framed {
		p.Stored = d.Size()
	} else {
		p.Stored, p.Checksum = p.Length, d.Fixed64()
	}
	tooDense := p.Framed && p.Length > p.Stored/frameHeaderBytes*chunkBytes
	if !d.Done() || tooDense || p.Length > MaxValueBytes || p.Stored > 2*MaxValueBytes || p.End() < 0 {
		return Pointer{}, fmt.Errorf("%w: malformed value pointer %x", seal.ErrCorrupt, src)
	}
	return p, nil
}
