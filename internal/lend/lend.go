// Package lend catches programs that misuse the bytes that a transaction lends.
//
// Lent bytes are read-only, and valid until their transaction ends. Normally
// nothing enforces that, and a slip does its harm much later. With checking on,
// a transaction lends copies in pages that can only be read, and takes the pages
// away when it ends. A slip then faults at the very instruction.
package lend

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/dreydb/drey/internal/vfs"
)

const misuse = "drey: bytes that a transaction lent were written to, or used after it ended; copy them with bytes.Clone"

// ErrMisused is the error for a fault in guarded bytes.
var ErrMisused = errors.New(misuse)

// One region of address space, cut into chunks, serves the whole process. Its
// chunks are used in turn, so that one stays out of reach for as long as can be.
const (
	chunkBytes  = 256 << 10
	regionBytes = 1 << 30
	// maxLoanBytes is the most that one transaction guards, since it keeps all
	// of that in memory until it ends.
	maxLoanBytes = regionBytes / 4
)

var region struct {
	sync.Mutex
	bytes []byte // nil until the first loan, and if the system refuses it
	tried bool
	inUse [regionBytes / chunkBytes]bool
	next  int
}

// Guards reports whether an address is one that this package protects.
func Guards(address uintptr) bool {
	region.Lock()
	defer region.Unlock()
	return address-addressOf(region.bytes) < uintptr(len(region.bytes))
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// take returns neighbouring chunks that hold size bytes, or nil.
func take(size int) []byte {
	region.Lock()
	defer region.Unlock()
	if !region.tried {
		region.tried, region.bytes = true, vfs.ReservePages(regionBytes, misuse)
	}
	if region.bytes == nil {
		return nil
	}
	need, found := (size+chunkBytes-1)/chunkBytes, 0
	for range len(region.inUse) + need {
		if region.next == len(region.inUse) {
			region.next, found = 0, 0
		}
		found++
		if region.inUse[region.next] {
			found = 0
		}
		region.next++
		if found == need {
			chunks := region.bytes[(region.next-need)*chunkBytes : region.next*chunkBytes]
			mark(chunks, true)
			return chunks
		}
	}
	return nil
}

func mark(chunks []byte, inUse bool) {
	first := int(addressOf(chunks)-addressOf(region.bytes)) / chunkBytes
	for i := range len(chunks) / chunkBytes {
		region.inUse[first+i] = inUse
	}
}

// Loans is the guarded bytes of one transaction at a time. The zero value has none.
type Loans struct {
	chunks [][]byte
	used   int // of the last of chunks
	bytes  int // in all of them
}

// Lend returns a guarded copy of b. It returns b itself if there is no room.
func (l *Loans) Lend(b []byte) []byte {
	if len(b) == 0 || !l.makeRoom(len(b)) {
		return b
	}
	last := l.chunks[len(l.chunks)-1]
	start, end := l.used, l.used+len(b)
	if vfs.FillPages(last, start, b) != nil {
		return b
	}
	l.used = end
	return last[start:end:end]
}

func (l *Loans) makeRoom(size int) bool {
	if len(l.chunks) > 0 && size <= len(l.chunks[len(l.chunks)-1])-l.used {
		return true
	}
	if size > maxLoanBytes-l.bytes {
		return false
	}
	chunks := take(size)
	if chunks == nil {
		return false
	}
	l.chunks, l.used, l.bytes = append(l.chunks, chunks), 0, l.bytes+len(chunks)
	return true
}

// Revoke takes away all that was lent.
func (l *Loans) Revoke() {
	for _, chunks := range l.chunks {
		vfs.RevokePages(chunks)
		region.Lock()
		mark(chunks, false)
		region.Unlock()
	}
	l.chunks, l.used, l.bytes = l.chunks[:0], 0, 0
}
