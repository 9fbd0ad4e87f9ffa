package table

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
)

// Limits bounds a table, and so the memory that building it takes.
type Limits struct {
	BlockBytes  int
	TableBytes  int64 // of rows
	Rows        int
	BufferBytes int
	// Overlap lets other goroutines write and sync while rows are added.
	Overlap bool
}

// MemoryBytes returns about how much a builder holds, with keys of any usual size.
func (l Limits) MemoryBytes() int64 { return int64(15*l.Rows + 2*l.BufferBytes) }

// minIndexBytes is the least that the block index is allowed. Only keys of many
// kilobytes, in pairs that share most of their bytes, come near it.
const minIndexBytes = 512 << 10

// Builder writes tables, one after another, reusing its memory.
type Builder struct {
	dir     *files.Dir
	limits  Limits
	private bool
	now     int64

	units  unitWriter
	block  blockBuilder
	values valuePacker

	// The table being filled.
	meta   Meta
	layout layout
	// before is the totals of the finished blocks.
	before         Totals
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
	b := &Builder{dir: dir, limits: limits, now: now, private: private}
	b.units = unitWriter{bufferBytes: limits.BufferBytes, disk: output{overlap: limits.Overlap}}
	b.layout.geometry = geometryOf(dir.Key != nil)
	b.limits.BlockBytes = min(limits.BlockBytes, 1<<b.layout.offsetBits)
	return b
}

// PackWith sets the encoder, or none, for the tables that follow. The builder must
// be Empty.
func (b *Builder) PackWith(encoder *dictionary.Encoder) {
	b.block.encoder, b.values.encoder = encoder, encoder
}

// Empty reports whether no table is under way.
func (b *Builder) Empty() bool { return b.units.file == nil }

// Full reports whether the table must be finished before key is added.
func (b *Builder) Full(key []byte) bool {
	if len(b.entries) >= b.limits.Rows || b.meta.RowBytes >= b.limits.TableBytes || len(b.separators) == b.layout.maxDataBlocks() {
		return true
	}
	// What all the keys share takes no room in the index.
	limit := max(2*b.limits.BufferBytes, minIndexBytes)
	return b.separatorBytes >= limit && b.separatorBytes-(len(b.separators)-1)*row.SharedPrefix(b.firstKey, key) >= limit
}

// Add appends a row, whose key must follow the last one's and have the given
// row.Hash. After a failure, only Discard may follow.
func (b *Builder) Add(r *row.Row, hash uint64) (err error) {
	if b.values.encoder != nil || r.Kind.IsPacked() {
		r, err = b.values.convert(r)
		if err != nil {
			return err
		}
	}
	if b.block.empty() || b.blockEndsBefore(r) {
		if err := b.startBlock(r.Key); err != nil {
			return err
		}
	}
	restart, size := b.block.add(r.Key, r.Payload, r.Kind)
	b.entries = append(b.entries, newEntry(hash, (len(b.separators)-1)<<b.layout.offsetBits|restart))
	b.meta.RowBytes += int64(r.Size())
	b.layout.payloadBytes += len(r.Payload)
	b.layout.keyBytes += len(r.Key)
	if r.Kind != row.Inline {
		return b.account(r, size)
	}
	b.meta.Totals.Keys++
	b.meta.Totals.Bytes += int64(len(r.Key) + len(r.Payload))
	return nil
}

// blockEndsBefore reports whether r must start a block.
//
// The first read of a row verifies its whole block, and so brings in every page that
// the block touches. Wide rows are therefore cut at pages, with one that straddles
// two in a block of its own. For narrow rows, twice the blocks would cost more than
// that saves. An encrypted block is opened at every read, so it is kept small.
func (b *Builder) blockEndsBefore(r *row.Row) bool {
	const headerBytes = 6
	used, size := b.block.size(), headerBytes+len(r.Key)+len(r.Payload)
	switch {
	case used >= b.limits.BlockBytes:
		return true
	case b.layout.small():
		return used >= b.limits.BlockBytes/4 && used+len(r.Payload) > b.limits.BlockBytes
	}
	return len(r.Payload) >= wideRowBytes && int(b.units.offset()%pageBytes)+used+size+checksumBytes > pageBytes
}

// account adds a row that is not Inline, and is stored in so many bytes, to the totals.
func (b *Builder) account(r *row.Row, size int) error {
	const indexBytes = 6
	weight := int64(size + indexBytes)
	b.meta.Totals.AddRow(r)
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
		b.meta.FirstExpiry = min(b.meta.FirstExpiry, r.Expiry())
	}
	return nil
}

func (b *Builder) startBlock(key []byte) error {
	if b.Empty() {
		return b.startTable(key)
	}
	b.finishBlock()
	s := newSeparator(b.firstKey, b.block.lastKey, key)
	b.separators = append(b.separators, s)
	b.separatorBytes += s.shared + len(s.rest)
	return b.units.disk.err
}

func (b *Builder) startTable(key []byte) error {
	file, err := b.dir.Create(files.Table)
	if err != nil {
		return err
	}
	b.units.file, b.firstKey, b.refs = file, bytes.Clone(key), ValueRefs{}
	b.meta = Meta{Ref: file.Ref, Compression: b.dir.Packer.Method(), FirstExpiry: row.Never}
	b.separators = append(b.separators, separator{})
	if e := b.values.encoder; e != nil {
		b.units.write(e.Stored(), 0)
		b.meta.Dictionary, b.meta.DictionaryBytes = e.ID, b.units.offset()
	}
	return nil
}

func (b *Builder) finishBlock() {
	// Once a table proves large, grow in one step, and leave no garbage on the way.
	if len(b.entries) > b.limits.Rows/32 {
		b.entries = withCapacity(b.entries, b.limits.Rows)
	}
	b.blockOffsets = append(b.blockOffsets, uint32(b.units.offset()))
	b.units.end(b.block.finish(b.units.begin(), b.before))
	b.before = b.meta.Totals
}

func (b *Builder) writeBlock(content []byte) {
	b.blockOffsets = append(b.blockOffsets, uint32(b.units.offset()))
	b.units.write(content, 0)
}

// Finish completes the table, and returns it with the span of its keys. It is
// durable only after Sync. After a failure, only Discard may follow.
func (b *Builder) Finish() (*Table, row.Span, error) {
	b.finishBlock()
	l := &b.layout
	l.rows, l.dataBlocks = len(b.entries), len(b.separators)
	if b.block.anchored {
		l.anchored = 1
	}
	l.placeBlocks(b.meta.DictionaryBytes > 0)
	b.writeIndex()
	b.writeBlock(b.refs.encode())
	if b.meta.DictionaryBytes > 0 {
		b.writeBlock(b.values.encoder.Stored())
	}
	b.blockOffsets = append(b.blockOffsets, uint32(b.units.offset()))
	if !l.small() {
		b.units.pad(pageBytes)
	}
	l.pagesOffset = int(b.units.offset())
	b.writeDirectory()
	b.writeHashIndex()
	b.units.end(l.append(b.units.begin()))

	t := &Table{Meta: b.meta, dir: b.dir, private: b.private}
	t.fresh.Store(true)
	t.FileBytes, t.Expiries = b.units.offset(), b.expiries.steps()
	if err := b.units.finish(); err != nil {
		return nil, row.Span{}, err
	}
	span := row.Span{Start: b.firstKey, End: row.Successor(b.block.lastKey)}
	b.meta, b.layout, b.before, b.expiries, b.separatorBytes = Meta{}, layout{geometry: l.geometry}, Totals{}, nil, 0
	clear(b.separators)
	b.blockOffsets, b.separators, b.entries, b.block.anchored = b.blockOffsets[:0], b.separators[:0], b.entries[:0], false
	return t, span, nil
}

func (b *Builder) writeIndex() {
	var root []separator
	for group := range slices.Chunk(b.separators, b.layout.fanOut) {
		root = append(root, group[0])
		b.scratch = appendNode(b.scratch[:0], b.firstKey, group[1:])
		b.writeBlock(b.scratch)
	}
	b.scratch = appendNode(b.scratch[:0], b.firstKey, root[1:])
	b.writeBlock(b.scratch)
}

func (b *Builder) writeDirectory() {
	perPage := b.layout.blocksPerPage
	for rest := b.blockOffsets; len(rest) > 1; rest = rest[min(len(rest), perPage):] {
		b.scratch = b.scratch[:0]
		for _, offset := range rest[:min(len(rest), perPage+1)] {
			b.scratch = binary.LittleEndian.AppendUint32(b.scratch, offset)
		}
		b.units.write(b.scratch, b.layout.directoryPageBytes)
	}
}

func (b *Builder) writeHashIndex() {
	l := &b.layout
	for l.hashPages = divideUp(100*len(b.entries), l.bucketsPerPage*bucketSlots*percentFull); ; l.hashPages += divideUp(l.hashPages, 16) {
		l.placeBuckets()
		b.scratch = append(b.scratch[:0], make([]byte, l.buckets*bucketBytes)...)
		if fillBuckets(b.scratch, l.ring, b.entries) {
			break
		}
	}
	for page := range slices.Chunk(b.scratch, l.bucketsPerPage*bucketBytes) {
		b.units.write(page, l.hashPageBytes)
	}
}

// Sync makes every finished table durable.
func (b *Builder) Sync() error { return b.units.disk.drain() }

// Discard removes the table under way, if there is one.
func (b *Builder) Discard() { b.units.discard() }
