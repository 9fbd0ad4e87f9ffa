package blob

import (
	"encoding/binary"
	"slices"

	"github.com/dreydb/drey/internal/files"
)

// An index follows a value of several pieces, and has an entry for each:
//
//	index: pages, each sealed(entries), of which all but the last are full
//	entry: u64, the checksum of a plain piece, or else the offset of its frame
//
// A page is a sixteenth of a piece. So the pointer alone says where the entry of any
// piece is, and reading a byte verifies one page and one piece.
const (
	entryBytes    = 8
	pagesPerPiece = 16
)

func (p Pointer) pieces() int64 { return (p.Length + p.PieceBytes - 1) / p.PieceBytes }

func (p Pointer) pageBytes() int64 { return p.PieceBytes / pagesPerPiece }

// indexBuilder keeps the entries of the value being written, since they can follow
// it only once it has ended. That is a byte for each 8 KiB of the value.
type indexBuilder struct {
	pageBytes int
	pages     [][]byte
}

func (b *indexBuilder) add(entry uint64) {
	if n := len(b.pages); n == 0 || len(b.pages[n-1]) == b.pageBytes {
		b.pages = append(b.pages, nil)
	}
	last := &b.pages[len(b.pages)-1]
	*last = binary.LittleEndian.AppendUint64(*last, entry)
}

// first returns the entry of the first piece.
func (b *indexBuilder) first() uint64 { return binary.LittleEndian.Uint64(b.pages[0]) }

func (b *indexBuilder) writeTo(out *files.Writer) error {
	const pagesPerWrite = 16
	var sealed []byte
	for pages := range slices.Chunk(b.pages, pagesPerWrite) {
		sealed = sealed[:0]
		for _, page := range pages {
			start := len(sealed)
			sealed = out.Seal(append(sealed, page...), start, out.Size()+int64(start))
		}
		if err := out.Write(sealed); err != nil {
			return err
		}
	}
	return nil
}

// index finds the pieces of one value. It keeps the page that it read last.
type index struct {
	in *files.Reader
	p  Pointer

	page       []byte // verified, or nil
	pageNumber int64
}

// find returns the piece that has a position of the value.
func (x *index) find(position int64) (piece, error) {
	p := x.p
	number := position / p.PieceBytes
	entry, err := x.entry(number)
	if err != nil {
		return piece{}, err
	}
	found := piece{start: number * p.PieceBytes}
	found.length = min(p.PieceBytes, p.Length-found.start)
	if !p.Framed {
		found.offset, found.checksum = p.Offset+found.start, entry
		return found, nil
	}
	if entry < uint64(p.Offset) || entry >= uint64(p.End()) {
		return piece{}, errChecksum(x.in, p)
	}
	found.offset = int64(entry)
	return found, nil
}

func (x *index) entry(number int64) (uint64, error) {
	pageNumber, at := number*entryBytes/x.p.pageBytes(), number*entryBytes%x.p.pageBytes()
	if x.page == nil || x.pageNumber != pageNumber {
		page, err := x.readPage(pageNumber)
		if err != nil {
			return 0, err
		}
		x.page, x.pageNumber = page, pageNumber
	}
	return binary.LittleEndian.Uint64(x.page[at:]), nil
}

func (x *index) readPage(number int64) ([]byte, error) {
	allBytes, pageBytes, overhead := x.p.pieces()*entryBytes, x.p.pageBytes(), int64(x.in.Overhead())
	pages := (allBytes + pageBytes - 1) / pageBytes
	start := x.p.End() - allBytes - pages*overhead
	return x.in.Unseal(start+number*(pageBytes+overhead), min(pageBytes, allBytes-number*pageBytes)+overhead)
}
