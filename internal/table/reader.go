package table

import (
	"encoding/binary"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
)

const (
	pageBytes = 4096
	// A directory page is the offsets, u32, of blocksPerPage blocks and of the
	// end of the last.
	blocksPerPage = 1007
	maxFileBytes  = 1 << 30
)

// The footer gives the size of each section, and so its place:
//
//	sealed(version u32 | rows u32 | data blocks u32 | offset of the pages u32 | hash pages u32)
const (
	footerVersion = 1
	footerBytes   = 20
)

// layout is where a table's sections are.
type layout struct {
	rows        int
	dataBlocks  int
	pagesOffset int
	hashPages   int

	// These follow from dataBlocks.
	rootBlock, refsBlock, blocks int
	directoryPages               int
}

func (l *layout) placeBlocks() {
	l.rootBlock = l.dataBlocks + divideUp(l.dataBlocks, fanOut)
	l.refsBlock = l.rootBlock + 1
	l.blocks = l.refsBlock + 1
	l.directoryPages = divideUp(l.blocks, blocksPerPage)
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func (l *layout) appendFooter(dst []byte) []byte {
	for _, field := range []int{footerVersion, l.rows, l.dataBlocks, l.pagesOffset, l.hashPages} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(field))
	}
	return dst
}

// Access is how a read treats checksums and the cache.
type Access bool

const (
	// Lazy verifies a mapped unit once in a while, and caches the others.
	Lazy Access = false
	// Strict verifies every unit afresh and caches nothing. Whatever copies
	// rows to a new file reads this way, or it could bless damage with a new
	// checksum.
	Strict Access = true
)

// reader fetches the units of an open table.
type reader struct {
	*files.Reader
	layout
}

func (r *reader) readFooter(fileBytes int64) error {
	size := int64(footerBytes + r.Overhead())
	footer, err := r.Unseal(fileBytes-size, size)
	if err != nil {
		return err
	}
	field := func(i int) int { return int(min(binary.LittleEndian.Uint32(footer[4*i:]), maxFileBytes)) }
	r.layout = layout{rows: field(1), dataBlocks: field(2), pagesOffset: field(3), hashPages: field(4)}
	r.placeBlocks()
	end := int64(r.pagesOffset) + int64(r.directoryPages+r.hashPages)*pageBytes + size
	if field(0) != footerVersion || r.dataBlocks == 0 || r.dataBlocks > maxDataBlocks || r.hashPages == 0 ||
		end != fileBytes || end > maxFileBytes {
		return r.Corruptf("the footer is malformed")
	}
	return nil
}

// page returns page n, of which only the unsealed part may be looked at.
func (r *reader) page(n int, access Access) ([]byte, error) {
	unit, offset := r.blocks+n, r.pagesOffset+n*pageBytes
	if access == Lazy {
		if r.Verified.Has(unit) {
			return r.Mapped[offset : offset+pageBytes], nil
		}
		if page := r.Cached(unit); page != nil {
			return page, nil
		}
	}
	page, err := r.Unseal(int64(offset), pageBytes)
	if err == nil {
		r.remember(unit, page, compress.None, access)
	}
	return page, err
}

// block returns block n, unpacked.
func (r *reader) block(n int, access Access) ([]byte, error) {
	if access == Lazy && r.Verified.Has(n) {
		// The block is plain, and was found through a page that is verified too.
		const trailerBytes = 1 + 8 // method and checksum
		start, end := blockBounds(r.Mapped[r.pagesOffset+n/blocksPerPage*pageBytes:], n)
		if start+trailerBytes <= end && end <= int64(r.pagesOffset) {
			return r.Mapped[start : end-trailerBytes], nil
		}
	}
	return r.loadBlock(n, access)
}

func blockBounds(directoryPage []byte, n int) (start, end int64) {
	both := binary.LittleEndian.Uint64(directoryPage[n%blocksPerPage*4:])
	return int64(uint32(both)), int64(both >> 32)
}

// locate returns where block n is stored.
func (r *reader) locate(n int) (start, end int64, err error) {
	page, err := r.page(n/blocksPerPage, Lazy)
	if err != nil {
		return 0, 0, err
	}
	start, end = blockBounds(page, n)
	if start > end || end > int64(r.pagesOffset) {
		return 0, 0, r.malformed(n)
	}
	return start, end, nil
}

func (r *reader) loadBlock(n int, access Access) ([]byte, error) {
	if access == Lazy {
		if block := r.Cached(n); block != nil {
			return block, nil
		}
	}
	start, end, err := r.locate(n)
	if err != nil {
		return nil, err
	}
	if access == Lazy {
		r.Touch(start, end-start)
	}
	packed, err := r.Unseal(start, end-start)
	if err != nil {
		return nil, err
	}
	block, method, ok := compress.Unpack(packed)
	if !ok {
		return nil, r.malformed(n)
	}
	r.remember(n, block, method, access)
	return block, nil
}

// remember makes the next Lazy read of a verified unit cheap.
func (r *reader) remember(unit int, data []byte, method compress.Method, access Access) {
	switch inPlace := r.Mapped != nil && !r.Encrypts() && method == compress.None; {
	case access == Strict:
	case inPlace:
		r.Verified.Add(unit)
	default:
		r.Cache(unit, data)
	}
}

func (r *reader) malformed(block int) error { return r.Corruptf("block %d is malformed", block) }
