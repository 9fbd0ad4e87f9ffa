// Package blob is the value files, where large values live so that merges
// copy a pointer and not the value.
//
// A value file is its values, one after another, and nothing else. A value is cut
// into pieces of 64 KiB, and each piece is verified by itself. Plain pieces are
// stored as they are, so that the whole value can be lent straight from a mapping.
// In a store that compresses or encrypts, each is a frame instead (frame.go).
//
// A value of one piece is found and verified by its pointer alone. One of more is
// followed by an index (index.go), so that a Reader can start anywhere in it.
package blob

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

const (
	// MaxValueBytes is the size of the largest value that may be held in memory.
	MaxValueBytes = 1 << 30
	// MaxStreamedBytes bounds any value, so that no sum of sizes overflows.
	MaxStreamedBytes = 1 << 52
)

// The bounds on the size of a piece, which is a power of two. Only tests make it
// less than the most.
const (
	minPieceBytes = 256
	maxPieceBytes = 64 << 10
)

// Pointer says where a value is.
type Pointer struct {
	File   uint64
	Offset int64
	Stored int64 // bytes that it takes in the file, with its index
	Length int64 // of the value itself
	Framed bool
	// PieceBytes is the size of each piece but the last, or 0 if the value has no
	// index. Version 1 of the format gave none to any value.
	PieceBytes int64
	Checksum   uint64 // of a plain value with no index
}

// End returns the offset just past the value.
func (p Pointer) End() int64 { return p.Offset + p.Stored }

// Compressed reports whether the value takes less room than it is long.
func (p Pointer) Compressed() bool { return p.Stored < p.Length }

// Indexed reports whether an index follows the value.
func (p Pointer) Indexed() bool { return p.PieceBytes != 0 }

// The bits of a pointer's form.
const (
	formFramed = 1 << iota
	formIndexed
)

// Append appends the pointer's encoding to dst:
//
//	file | offset | length | form | checksum u64                 if plain, with no index
//	file | offset | length | form | stored                       if framed, with no index
//	file | offset | length | form | stored | log2 of piece size  with an index
func (p Pointer) Append(dst []byte) []byte {
	var form uint64
	if p.Framed {
		form |= formFramed
	}
	if p.Indexed() {
		form |= formIndexed
	}
	e := wire.Encoder(dst)
	e.Uint(p.File)
	e.Int(p.Offset)
	e.Int(p.Length)
	e.Uint(form)
	if form == 0 {
		return binary.LittleEndian.AppendUint64(e, p.Checksum)
	}
	e.Int(p.Stored)
	if p.Indexed() {
		e.Int(int64(bits.TrailingZeros64(uint64(p.PieceBytes))))
	}
	return e
}

// ParsePointer decodes what Append wrote.
func ParsePointer(src []byte) (Pointer, error) {
	d := wire.NewDecoder(src)
	p := Pointer{File: d.Uint(), Offset: d.Size(), Length: d.Size()}
	form := d.Uint()
	p.Framed = form&formFramed != 0
	if form == 0 {
		p.Stored, p.Checksum = p.Length, d.Fixed64()
	} else {
		p.Stored = d.Size()
	}
	if form&formIndexed != 0 {
		p.PieceBytes = 1 << min(d.Uint(), 32)
	}
	if !d.Done() || form > formFramed|formIndexed || !p.possible() {
		return Pointer{}, fmt.Errorf("%w: malformed value pointer %x", seal.ErrCorrupt, src)
	}
	return p, nil
}

// possible reports whether a Writer could have made the pointer.
func (p Pointer) possible() bool {
	switch {
	case p.End() < 0:
		return false
	case !p.Indexed():
		tooDense := p.Framed && p.Length > p.Stored/frameHeaderBytes*maxPieceBytes
		return !tooDense && p.Length <= MaxValueBytes && p.Stored <= 2*MaxValueBytes
	case p.PieceBytes < minPieceBytes || p.PieceBytes > maxPieceBytes:
		return false
	case p.Length <= p.PieceBytes || p.Length > MaxStreamedBytes || p.Stored > 2*MaxStreamedBytes:
		return false
	case p.Framed:
		return p.Stored >= p.pieces()*(frameHeaderBytes+entryBytes)
	}
	return p.Stored >= p.Length+p.pieces()*entryBytes
}
