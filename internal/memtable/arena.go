package memtable

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// A ref is a place in the arena: a chunk's number, counted from 1, and a word
// in it. Later rows have greater refs, and 0 is none.
type ref uint32

const (
	wordBytes     = 4
	wordBits      = 14
	headerBytes   = 2 * wordBytes
	minChunkBytes = 256
	maxChunkBytes = wordBytes << wordBits
	// A larger row gets a chunk of its own, so that little of a chunk is wasted.
	maxSharedBytes = maxChunkBytes / 8
)

// arena stores each row as a checksum, a link word and the row's encoding. It
// holds no pointers for the garbage collector to follow, and is never reused,
// so what it lends stays valid.
type arena struct {
	chunks atomic.Pointer[[][]byte]
	// altered is set once the rows are known not to be as the log has them.
	altered atomic.Bool

	// The writer's.
	count int    // of chunks
	last  []byte // the newest chunk
	used  int    // of last
	bytes int64
}

// end returns a ref above every row so far, and not above any later one.
func (a *arena) end() ref { return max(ref(a.count<<wordBits+a.used/wordBytes), 1) }

// append adds a row, after so many bytes of room, which are whole words.
func (a *arena) append(encoded []byte, room int) ref {
	size := (room + headerBytes + len(encoded) + wordBytes - 1) &^ (wordBytes - 1)
	if size <= len(a.last)-a.used {
		return a.place(encoded, room, size)
	}
	if size <= maxSharedBytes {
		a.addChunk(a.allocate(max(size, minChunkBytes, int(min(a.bytes, maxChunkBytes)))))
		return a.place(encoded, room, size)
	}
	// What is left of the shared chunk goes on under a later number.
	rest := a.last[a.used:]
	a.addChunk(a.allocate(size))
	at := a.place(encoded, room, size)
	a.addChunk(rest)
	return at
}

func (a *arena) place(encoded []byte, room, size int) ref {
	at := a.end() + ref(room/wordBytes)
	binary.LittleEndian.PutUint32(a.last[a.used+room:], checksum(encoded))
	copy(a.last[a.used+room+headerBytes:], encoded)
	a.used += size
	return at
}

func (a *arena) allocate(size int) []byte {
	a.bytes += int64(size)
	return make([]byte, size)
}

func (a *arena) addChunk(chunk []byte) {
	var chunks [][]byte
	if old := a.chunks.Load(); old != nil {
		chunks = *old
	}
	chunks = append(chunks, chunk)
	a.chunks.Store(&chunks)
	a.count, a.last, a.used = len(chunks), chunk, 0
}

func (a *arena) from(at ref) []byte {
	return (*a.chunks.Load())[at>>wordBits-1][at%(1<<wordBits)*wordBytes:]
}

// link returns a row's link word. Keeping it beside the row saves a cache miss
// on every read. Go aligns allocations of this size, and rows are whole words.
func (a *arena) link(at ref) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&a.from(at)[wordBytes]))
}

func checksum(encoded []byte) uint32 { return uint32(xxh3.Hash(encoded)) }

// checksum returns the checksum that a row had when it was added.
func (a *arena) checksum(at ref) uint32 { return binary.LittleEndian.Uint32(a.from(at)) }

func (a *arena) intact(at ref) bool { return checksum(a.encoded(at)) == a.checksum(at) }

// row returns the arena's bytes from the start of a row's encoding on.
func (a *arena) row(at ref) []byte { return a.from(at)[headerBytes:] }

// encoded returns just a row's encoding.
func (a *arena) encoded(at ref) []byte {
	var r row.Row
	rest := a.row(at)
	return rest[:r.Decode(rest)]
}

func (a *arena) key(at ref) []byte { return row.KeyOf(a.row(at)) }

// prefetchKey hints at a row's key, which is likely to have about so many bytes.
func (a *arena) prefetchKey(at ref, size int) {
	const rowHeaderBytes, mostBytes = 3, 128
	prefetch.At(&a.row(at)[0], min(rowHeaderBytes+size, mostBytes))
}
