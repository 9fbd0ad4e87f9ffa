package table

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
)

// Limits bounds a table, and so the memory that building it takes: about 15
// bytes a row, and three times BufferBytes.
type Limits struct {
	BlockBytes  int
	TableBytes  int64 // of rows
	Rows        int
	BufferBytes int
	// Overlap lets other goroutines write and sync while rows are added.
	Overlap bool
}

// minIndexBytes is the least that the block index is allowed. Only keys of many
// kilobytes, in pairs that share most of their bytes, come near it.
const minIndexBytes = 512 << 10

// Builder writes tables, one after another, reusing its memory.
type Builder struct {
	dir     *files.Dir
	limits  Limits
	private bool
	now     int64

	out     *files.Writer // nil between tables
	written int64         // given to disk
	buf     []byte        // goes to disk next
	disk    output

	// The block being filled.
	rows    []byte
	offsets []int
	lastKey []byte

	// The table being filled.
	meta           Meta
	firstKey       []byte
	blockOffsets   []uint32
	separators     []separator // [i] comes before data block i
	separatorBytes int         // in full
	entries        []entry
	refs           ValueRefs
	expiries       expiryHistogram

	scratch []byte
}

// NewBuilder returns a builder of tables written at time now.
func NewBuilder(dir *files.Dir, limits Limits, now int64, private bool) *Builder {
	return &Builder{dir: dir, limits: limits, now: now, private: private, disk: output{overlap: limits.Overlap}}
}

// Empty reports whether no table is under way.
func (b *Builder) Empty() bool { return b.out == nil }

// Full reports whether the table must be finished before key is added.
func (b *Builder) Full(key []byte) bool {
	if len(b.entries) >= b.limits.Rows || b.meta.RowBytes >= b.limits.TableBytes || len(b.separators) == maxDataBlocks {
		return true
	}
	// What all the keys share takes no room in the index.
	limit := max(2*b.limits.BufferBytes, minIndexBytes)
	return b.separatorBytes >= limit && b.separatorBytes-(len(b.separators)-1)*row.SharedPrefix(b.firstKey, key) >= limit
}

// Add appends a row, whose key must follow the last one's and have the given
// row.Hash. After a failure, only Discard may follow.
func (b *Builder) Add(r *row.Row, hash uint64) error {
	if len(b.offsets) == 0 || b.blockEndsBefore(r) {
		if err := b.startBlock(r.Key); err != nil {
			return err
		}
	}
	start := len(b.rows)
	b.rows = r.Append(b.rows)
	b.offsets = append(b.offsets, start)
	b.entries = append(b.entries, newEntry(hash, len(b.separators)-1, start))
	b.meta.RowBytes += int64(len(b.rows) - start)
	if r.Kind != row.Inline {
		return b.account(r)
	}
	return nil
}

// blockEndsBefore reports whether r must start a block. The first read of a row
// verifies its whole block, and so brings in every page that the block touches.
// Wide rows are therefore cut at pages, with one that straddles two in a block
// of its own. For narrow rows, twice the blocks would cost more than that saves,
// and blocks that must be decoded are read whole in any case.
func (b *Builder) blockEndsBefore(r *row.Row) bool {
	const wideRowBytes = pageBytes / 8
	used := blockHeaderBytes(len(b.offsets)+1) + len(b.rows)
	if used >= b.limits.BlockBytes {
		return true
	}
	if len(r.Payload) < wideRowBytes || b.dir.Packer.Compresses() || b.out.Encrypts() {
		return false
	}
	const methodBytes = 1
	return int(b.offset()%pageBytes)+used+r.Size()+methodBytes+b.out.Overhead() > pageBytes
}

func (b *Builder) account(r *row.Row) error {
	weight := int64(r.Size())
	if r.Kind == row.Tombstone {
		b.meta.TombstoneBytes += weight
	}
	if r.Kind.IsPointer() {
		p, err := blob.ParsePointer(r.Body())
		if err != nil {
			return err
		}
		b.refs[p.File] += p.Stored
		b.meta.ValueBytes += p.Stored
		weight += p.Stored
	}
	if r.Kind.Expires() {
		b.expiries.add(r.Expiry(), b.now, weight)
	}
	return nil
}

func (b *Builder) startBlock(key []byte) error {
	if b.out == nil {
		out, err := b.dir.Create(files.Table)
		if err != nil {
			return err
		}
		b.out, b.firstKey, b.refs = out, bytes.Clone(key), ValueRefs{}
		b.separators = append(b.separators, separator{})
		return nil
	}
	b.finishBlock()
	s := newSeparator(b.firstKey, b.lastKey, key)
	b.separators = append(b.separators, s)
	b.separatorBytes += s.shared + len(s.rest)
	return b.disk.err
}

func (b *Builder) finishBlock() {
	count := len(b.offsets)
	header := blockHeaderBytes(count)
	block := binary.LittleEndian.AppendUint16(b.scratch[:0], uint16(count))
	entries := b.entries[len(b.entries)-count:]
	for i, offset := range b.offsets {
		block = binary.LittleEndian.AppendUint16(block, uint16(header+offset))
		entries[i] += entry(header)
	}
	b.scratch = append(block, b.rows...)
	b.writeBlock(b.scratch)

	var last row.Row
	last.Decode(b.rows[b.offsets[count-1]:])
	b.lastKey = append(b.lastKey[:0], last.Key...)
	b.rows, b.offsets = b.rows[:0], b.offsets[:0]
}

func (b *Builder) offset() int64 { return b.written + int64(len(b.buf)) }

// withCapacity returns s with room for so many elements in all. Unlike
// slices.Grow it leaves fresh memory untouched, so only what is used is paid for.
func withCapacity[T any](s []T, capacity int) []T {
	if cap(s) >= capacity {
		return s
	}
	return append(make([]T, 0, capacity), s...)
}

func (b *Builder) writeBlock(raw []byte) {
	// Once a table proves large, grow in one step, and leave no garbage on the way.
	if len(b.buf) > b.limits.BufferBytes/32 || b.written > 0 {
		b.buf = withCapacity(b.buf, b.limits.BufferBytes+4*MaxBlockBytes)
	}
	if len(b.entries) > b.limits.Rows/32 {
		b.entries = withCapacity(b.entries, b.limits.Rows)
	}
	start := len(b.buf)
	b.blockOffsets = append(b.blockOffsets, uint32(b.offset()))
	b.buf = b.dir.Packer.Append(b.buf, raw)
	b.seal(start)
}

// writePage writes content, padded with zeros or stripped of them, as a page.
func (b *Builder) writePage(content []byte) {
	start, size := len(b.buf), pageBytes-b.out.Overhead()
	b.buf = append(b.buf, make([]byte, size)...)
	copy(b.buf[start:], content)
	b.seal(start)
}

// seal ends the unit that begins at start in the buffer. The file is written
// in whole, aligned buffers, which lets the kernel cache it in large pages.
func (b *Builder) seal(start int) {
	b.buf = b.out.Seal(b.buf, start, b.written+int64(start))
	if len(b.buf) >= b.limits.BufferBytes {
		b.write(len(b.buf) - len(b.buf)%b.limits.BufferBytes)
	}
}

func (b *Builder) write(size int) {
	b.buf, b.written = b.disk.write(b.out, b.buf, size), b.written+int64(size)
}

// Finish completes the table, and returns it with the span of its keys. It is
// durable only after Sync. After a failure, only Discard may follow.
func (b *Builder) Finish() (*Table, row.Span, error) {
	b.finishBlock()
	l := layout{rows: len(b.entries), dataBlocks: len(b.separators)}
	l.placeBlocks()
	b.writeIndex()
	b.writeBlock(b.refs.encode())
	b.blockOffsets = append(b.blockOffsets, uint32(b.offset()))

	b.buf = append(b.buf, make([]byte, -b.offset()&(pageBytes-1))...)
	l.pagesOffset = int(b.offset())
	b.writeDirectory()
	l.hashPages = b.writeHashIndex()
	start := len(b.buf)
	b.buf = l.appendFooter(b.buf)
	b.seal(start)
	b.write(len(b.buf))
	if err := b.disk.finish(b.out); err != nil {
		return nil, row.Span{}, err
	}

	t := &Table{Meta: b.meta, dir: b.dir, private: b.private}
	t.Ref, t.FileBytes, t.Expiries = b.out.Ref, b.written, b.expiries.steps()
	span := row.Span{Start: b.firstKey, End: row.Successor(b.lastKey)}
	b.out, b.written, b.meta, b.expiries, b.separatorBytes = nil, 0, Meta{}, nil, 0
	clear(b.separators)
	b.blockOffsets, b.separators, b.entries = b.blockOffsets[:0], b.separators[:0], b.entries[:0]
	return t, span, nil
}

func (b *Builder) writeIndex() {
	var root []separator
	for group := range slices.Chunk(b.separators, fanOut) {
		root = append(root, group[0])
		b.scratch = appendNode(b.scratch[:0], b.firstKey, group[1:])
		b.writeBlock(b.scratch)
	}
	b.scratch = appendNode(b.scratch[:0], b.firstKey, root[1:])
	b.writeBlock(b.scratch)
}

func (b *Builder) writeDirectory() {
	for rest := b.blockOffsets; len(rest) > 1; rest = rest[min(len(rest), blocksPerPage):] {
		b.scratch = b.scratch[:0]
		for _, offset := range rest[:min(len(rest), blocksPerPage+1)] {
			b.scratch = binary.LittleEndian.AppendUint32(b.scratch, offset)
		}
		b.writePage(b.scratch)
	}
}

func (b *Builder) writeHashIndex() (pages int) {
	for pages = divideUp(len(b.entries), rowsPerPage); ; pages += divideUp(pages, 16) {
		b.scratch = append(b.scratch[:0], make([]byte, pages*pageBytes)...)
		if fillPages(b.scratch, b.entries) {
			break
		}
	}
	for page := range slices.Chunk(b.scratch, pageBytes) {
		b.writePage(page)
	}
	return pages
}

// Sync makes every finished table durable.
func (b *Builder) Sync() error { return b.disk.drain() }

// Discard removes the table under way, if there is one.
func (b *Builder) Discard() {
	_ = b.disk.drain() // nothing relies on tables that were never synced
	if b.out != nil {
		b.out.Discard()
		b.out = nil
	}
}
