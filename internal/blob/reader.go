package blob

import (
	"errors"
	"io"
	"sort"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/files"
)

var errNegativeOffset = errors.New("drey: a value was read at a negative offset")

// Reader reads any part of one value, and verifies just the pieces that the part
// lies in. It uses no mapping, so what it has read does not count as the process's
// memory, and the system reads ahead of it. It is safe for concurrent use.
type Reader struct {
	in *files.Reader
	p  Pointer

	mu    sync.Mutex
	index index
	// surveyed stands in for the index of a large value of version 1.
	surveyed []piece
	// last is the piece that was last read in part, for the reads that follow it.
	last heldPiece
}

// A heldPiece is a verified piece in memory, or none if it has no length.
type heldPiece struct {
	piece
	buf []byte
}

// NewReader returns a reader of the value at p. It does no I/O.
func (f *File) NewReader(p Pointer) *Reader {
	in := f.unmappedReader()
	return &Reader{in: in, p: p, index: index{in: in, p: p}}
}

// ReadAt implements io.ReaderAt. It leaves nothing in dst that it has not verified.
func (r *Reader) ReadAt(dst []byte, position int64) (n int, err error) {
	if position < 0 {
		return 0, errNegativeOffset
	}
	for n < len(dst) {
		if position >= r.p.Length {
			return n, io.EOF
		}
		read, err := r.readSome(dst[n:], position)
		n, position = n+read, position+int64(read)
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

// piecesPerRead is as many as stay in a core's cache until they are verified.
const piecesPerRead = 4

// readSome reads a few whole pieces, or else from a position up to the end of its piece.
func (r *Reader) readSome(dst []byte, position int64) (int, error) {
	if p := r.p; p.Indexed() && !p.Framed && position%p.PieceBytes == 0 {
		if pieces := min(int64(len(dst)), p.Length-position) / p.PieceBytes; pieces > 1 {
			return r.readPlain(dst[:min(pieces, piecesPerRead)*p.PieceBytes], position)
		}
	}
	c, err := r.find(position)
	if err != nil {
		return 0, err
	}
	// The held piece is taken out while it is used, so that no call waits for another's I/O.
	held := r.swapLast(heldPiece{})
	defer func() { r.swapLast(held) }()
	if held.piece != c {
		if position == c.start && int64(len(dst)) >= c.length {
			if err := r.load(c, dst); err != nil {
				return 0, err
			}
			return int(c.length), nil
		}
		held.piece = piece{}
		if int64(len(held.buf)) < c.length {
			held.buf = make([]byte, c.length)
		}
		if err := r.load(c, held.buf); err != nil {
			return 0, err
		}
		held.piece = c
	}
	return copy(dst, held.buf[position-c.start:c.length]), nil
}

// readPlain fills dst with whole pieces in one system call. It gives those before the
// first that is damaged.
func (r *Reader) readPlain(dst []byte, position int64) (n int, err error) {
	_, err = r.in.Read(dst, r.p.Offset+position, int64(len(dst))) // which has no mapping, and so uses dst
	for err == nil && n < len(dst) {
		var c piece
		c, err = r.find(position + int64(n))
		if err == nil && !c.matches(r.in, dst[n:][:c.length]) {
			err = errChecksum(r.in, r.p)
		}
		if err == nil {
			n += int(c.length)
		}
	}
	clear(dst[n:])
	return n, err
}

func (r *Reader) swapLast(with heldPiece) (was heldPiece) {
	r.mu.Lock()
	defer r.mu.Unlock()
	was, r.last = r.last, with
	return was
}

// load puts a piece at the front of dst.
func (r *Reader) load(c piece, dst []byte) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	dst = dst[:c.length:c.length]
	data, err := s.read(r.in, r.p, c, dst)
	switch {
	case err != nil:
		clear(dst)
	case &data[0] != &dst[0]:
		copy(dst, data)
	}
	return err
}

// find returns the piece that has a position.
func (r *Reader) find(position int64) (piece, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch p := r.p; {
	case p.Indexed():
		return r.index.find(position)
	case !p.Framed && p.Length <= maxPieceBytes:
		return piece{length: p.Length, offset: p.Offset, checksum: p.Checksum}, nil
	case r.surveyed == nil:
		if err := r.survey(); err != nil {
			return piece{}, err
		}
	}
	return r.surveyed[sort.Search(len(r.surveyed), func(i int) bool { return r.surveyed[i].end() > position })], nil
}

// survey verifies a whole value that has no index, and notes what one would say.
func (r *Reader) survey() error {
	var pieces []piece
	err := walk(r.in, r.p, func(c piece, data []byte) error {
		if !r.p.Framed {
			c.checksum = r.in.Bind(xxh3.Hash(data), c.offset)
		}
		pieces = append(pieces, c)
		// Most such values are one frame, which need not then be read again.
		if c.length == r.p.Length {
			r.last = heldPiece{c, append([]byte(nil), data...)}
		}
		return nil
	})
	if err == nil {
		r.surveyed = pieces
	}
	return err
}
