package blob

import (
	"encoding/binary"
	"sync"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
)

// A frame is one piece of a value in a store that compresses or encrypts:
//
//	size u32 | sealed(packed(piece))
const (
	frameHeaderBytes = 4
	maxFrameBytes    = maxPieceBytes + 64
)

// appendFrame appends the frame of a piece to an empty buffer, sealed for where
// out will write next.
func appendFrame(buf []byte, out *files.Writer, packer *compress.Packer, piece []byte) []byte {
	buf = packer.Append(append(buf, make([]byte, frameHeaderBytes)...), piece)
	buf = out.Seal(buf, frameHeaderBytes, out.Size()+frameHeaderBytes)
	binary.LittleEndian.PutUint32(buf, uint32(len(buf)-frameHeaderBytes))
	return buf
}

// scratch is the memory in which a piece is read, so that reading leaves no garbage.
type scratch struct {
	stored [maxFrameBytes]byte
	opened [maxFrameBytes + seal.NonceBytes]byte
	piece  [maxPieceBytes]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// openFrame verifies and decrypts the frame of p at an offset. It returns the packed
// piece, which is valid until the scratch is next used, and where the frame ends.
func (s *scratch) openFrame(in *files.Reader, p Pointer, at int64) (packed []byte, end int64, err error) {
	header, err := in.Read(s.stored[:], at, frameHeaderBytes)
	if err != nil {
		return nil, 0, err
	}
	at += frameHeaderBytes
	size := int64(binary.LittleEndian.Uint32(header))
	if size > maxFrameBytes || size > p.End()-at {
		return nil, 0, errChecksum(in, p)
	}
	sealed, err := in.Read(s.stored[:], at, size)
	if err != nil {
		return nil, 0, err
	}
	packed, ok := in.OpenInto(s.opened[:], sealed, at)
	if !ok {
		return nil, 0, errChecksum(in, p)
	}
	return packed, at + size, nil
}

// readFrame is openFrame, and also unpacks the piece: into buf, if it is compressed
// and fits.
func (s *scratch) readFrame(in *files.Reader, p Pointer, at int64, buf []byte) (piece []byte, end int64, err error) {
	packed, end, err := s.openFrame(in, p, at)
	if err != nil {
		return nil, 0, err
	}
	piece, _, ok := compress.UnpackInto(buf, packed)
	if !ok || len(piece) == 0 || len(piece) > maxPieceBytes {
		return nil, 0, errChecksum(in, p)
	}
	return piece, end, nil
}

func errChecksum(in *files.Reader, p Pointer) error {
	return in.Corruptf("the value of %d bytes at offset %d fails its checksum", p.Length, p.Offset)
}
