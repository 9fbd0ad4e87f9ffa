package blob

import (
	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/files"
)

// A piece is a part of a value that can be verified by itself.
type piece struct {
	start, length int64 // within the value
	offset        int64 // in the file, of its bytes or of its frame
	checksum      uint64
}

func (c piece) end() int64 { return c.start + c.length }

// matches reports whether data is that of a plain piece.
func (c piece) matches(in *files.Reader, data []byte) bool {
	return in.Bind(xxh3.Hash(data), c.offset) == c.checksum
}

// read returns a piece of p, verified. It uses buf, which has room for the piece, unless
// the bytes are in a mapping or in the scratch already.
func (s *scratch) read(in *files.Reader, p Pointer, c piece, buf []byte) (data []byte, err error) {
	if p.Framed {
		data, _, err = s.readFrame(in, p, c.offset, buf)
	} else {
		data, err = in.Read(buf, c.offset, c.length)
	}
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) != c.length, !p.Framed && !c.matches(in, data):
		return nil, errChecksum(in, p)
	}
	return data, nil
}

// A visitor is given the pieces of a value in order. The data is valid during its call.
type visitor func(c piece, data []byte) error

// walk visits every piece of p. Nothing counts unless it returns nil, since a plain
// value with no index has one checksum, which is verified after the last piece.
func walk(in *files.Reader, p Pointer, visit visitor) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	in.Prefetch(p.Offset, p.Stored)
	switch {
	case p.Indexed():
		return s.walkIndex(in, p, visit)
	case p.Framed:
		return s.walkFrames(in, p, visit)
	}
	return s.walkPlain(in, p, visit)
}

func (s *scratch) walkIndex(in *files.Reader, p Pointer, visit visitor) error {
	pieces := index{in: in, p: p}
	for start := int64(0); start < p.Length; start += p.PieceBytes {
		c, err := pieces.find(start)
		if err != nil {
			return err
		}
		data, err := s.read(in, p, c, s.piece[:])
		if err == nil {
			err = visit(c, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walkFrames allows for short frames anywhere, which version 1 wrote.
func (s *scratch) walkFrames(in *files.Reader, p Pointer, visit visitor) error {
	c := piece{offset: p.Offset}
	for c.offset < p.End() {
		data, end, err := s.readFrame(in, p, c.offset, s.piece[:])
		if err != nil {
			return err
		}
		c.length = int64(len(data))
		if c.end() > p.Length {
			return errChecksum(in, p)
		}
		if err := visit(c, data); err != nil {
			return err
		}
		c = piece{start: c.end(), offset: end}
	}
	if c.start != p.Length {
		return errChecksum(in, p)
	}
	return nil
}

// walkPlain gives its pieces no checksums.
func (s *scratch) walkPlain(in *files.Reader, p Pointer, visit visitor) error {
	var whole xxh3.Hasher
	for start := int64(0); start < p.Length; start += maxPieceBytes {
		c := piece{start: start, length: min(maxPieceBytes, p.Length-start), offset: p.Offset + start}
		data, err := in.Read(s.piece[:], c.offset, c.length)
		if err != nil {
			return err
		}
		_, _ = whole.Write(data) // never fails
		if err := visit(c, data); err != nil {
			return err
		}
	}
	if in.Bind(whole.Sum64(), p.Offset) != p.Checksum {
		return errChecksum(in, p)
	}
	return nil
}
