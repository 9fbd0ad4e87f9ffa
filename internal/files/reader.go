package files

import (
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// Reader reads a file through a mapping if it has one, and with pread if not.
// It is safe for concurrent use.
type Reader struct {
	// Mapped is the whole file, or nil.
	Mapped []byte
	// Verified marks the units of Mapped that have lately passed their checksum.
	Verified Bitmap
	seal.Sealer

	dir *Dir
	// cacheID tells the file's units from all others. Its number would not, since the
	// backups in one folder may each have a file with that.
	cacheID uint64
	name    string
	mapping vfs.Mapping
	wasCold atomic.Int32
}

// NewReader returns an unmapped reader. It does no I/O.
func (d *Dir) NewReader(ref Ref, kind Kind) *Reader {
	cacheID := ref.Number ^ binary.LittleEndian.Uint64(ref.ID[:])
	return &Reader{Sealer: seal.New(d.Key, ref.ID), dir: d, cacheID: cacheID, name: ref.Name(kind)}
}

// Corruptf reports damage to the file.
func (r *Reader) Corruptf(format string, args ...any) error {
	return seal.Corruptf(r.dir.Join(r.name), format, args...)
}

// Map maps a finished file of the given size, if the folder's limits and the
// system allow. It must come before any concurrent use.
func (r *Reader) Map(size int64, units int) error {
	file, err := r.dir.Open(r.name)
	if err != nil {
		return err
	}
	defer file.Close()
	actual, err := file.Size()
	if err != nil {
		return err
	}
	if err := r.dir.compareSize(r.name, actual, size); err != nil {
		return err
	}
	count, bytes := r.dir.mappings.Add(1), r.dir.mappedBytes.Add(size)
	if size > 0 && count <= r.dir.Limits.Mappings && bytes <= r.dir.Limits.MappedBytes {
		if mapping, err := file.Map(size); err == nil {
			r.mapping, r.Mapped, r.Verified = mapping, mapping.Bytes(), make(Bitmap, units/32+1)
			r.dir.bitmapBytes.Add(r.Verified.bytes())
			r.dir.addMapped(r)
			return nil
		}
	}
	r.dir.mappings.Add(-1)
	r.dir.mappedBytes.Add(-size)
	return nil
}

// CheckSize is Dir.CheckSize for the reader's file.
func (r *Reader) CheckSize(want int64) error { return r.dir.CheckSize(r.name, want) }

// Read returns a span of the file as it is stored: part of the mapping, or
// else buf, which it replaces with new memory if that is too small.
func (r *Reader) Read(buf []byte, offset, size int64) ([]byte, error) {
	if offset < 0 || size < 0 || r.Mapped != nil && size > int64(len(r.Mapped))-offset {
		return nil, r.Corruptf("%d bytes at offset %d lie outside the file", size, offset)
	}
	if r.Mapped != nil {
		return r.Mapped[offset : offset+size : offset+size], nil
	}
	if int64(cap(buf)) < size {
		buf = make([]byte, size)
	}
	buf = buf[:size]
	open, err := r.dir.descriptors.acquire(r)
	if err != nil {
		return nil, err
	}
	defer r.dir.descriptors.release(open)
	n, err := open.file.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return buf, nil
	case errors.Is(err, io.EOF):
		return nil, r.Corruptf("the file ends before offset %d", offset+size)
	}
	return nil, err
}

// Unseal reads, verifies and decrypts the unit at offset.
func (r *Reader) Unseal(offset, size int64) ([]byte, error) { return r.UnsealInto(nil, offset, size) }

// UnsealInto is Unseal with a buffer for seal.Sealer.OpenInto.
func (r *Reader) UnsealInto(buf []byte, offset, size int64) ([]byte, error) {
	sealed, err := r.Read(nil, offset, size)
	if err != nil {
		return nil, err
	}
	plain, ok := r.OpenInto(buf, sealed, offset)
	if !ok {
		return nil, r.Corruptf("the %d bytes at offset %d fail their checksum", size, offset)
	}
	return plain, nil
}

// Prefetch hints that a span will soon be read. Unmapped files need no hint:
// the kernel reads ahead of pread by itself.
func (r *Reader) Prefetch(offset, size int64) {
	if end := min(offset+size, int64(len(r.Mapped))); offset < end && cold(r.Mapped[offset:end]) {
		r.mapping.Prefetch(offset, size)
	}
}

// maxHintBytes is as much as is worth asking the processor for at once.
const maxHintBytes = 2 << 10

// Touch waits for a small span. While the file is proving cold, it asks for all
// the span's pages at once, which is one trip to the disk and not one for each.
func (r *Reader) Touch(offset, size int64) {
	if size <= 0 || offset+size > int64(len(r.Mapped)) {
		return
	}
	prefetch.Bytes(r.Mapped[offset:min(offset+size, offset+maxHintBytes)])
	wasCold := r.wasCold.Load()
	// An encrypted unit comes here at every read, and need not be timed so often.
	const timedOneIn = 16
	if wasCold == 0 && r.Encrypts() && rand.N(timedOneIn) != 0 {
		return
	}
	if wasCold > 0 {
		inCompany := r.dir.coldReads.Add(1) > 1
		defer r.dir.coldReads.Add(-1)
		r.mapping.Prefetch(offset, size)
		// A page fault holds its processor, which caps the reads in flight at the
		// number of processors. So others may ask for their pages first.
		if inCompany {
			runtime.Gosched()
		}
	}
	const patience = 16 // warm touches before it stops asking
	if cold(r.Mapped[offset : offset+size]) {
		r.wasCold.Store(patience)
	} else if wasCold > 0 {
		r.wasCold.Store(wasCold - 1)
	}
}

// cold guesses whether mapped bytes have left the page cache, by timing a few
// touches. Telling the kernel of warm ones would cost a fifth of a scan's time,
// and reading cold ones page by page is 30 times slower than prefetching them.
func cold(mapped []byte) bool {
	const pageBytes, diskLatency = 4 << 10, 15 * time.Microsecond
	touches := min(1+len(mapped)/(pageBytes/2), 4)
	for i, start := 0, vfs.Uptime(); i < touches; i++ {
		runtime.KeepAlive(mapped[len(mapped)-1-i*(len(mapped)/touches)])
		if vfs.Uptime()-start > diskLatency {
			return true
		}
	}
	return false
}

// Cached returns a unit that was given to Cache, if it is still there.
func (r *Reader) Cached(unit int) []byte {
	data := r.dir.cache.get(cacheKey{r.cacheID, unit})
	if data != nil {
		r.dir.cacheHits.add()
	}
	return data
}

// Cache offers a decoded unit, which must be heap that never changes. Unless it is
// sure to be read again, it is kept only from its second offer on.
func (r *Reader) Cache(unit int, data []byte, sure bool) {
	d := r.dir
	d.cacheMisses.add()
	free := d.Limits.CacheBytes - d.Dictionaries.Bytes()
	if d.cache.put(cacheKey{r.cacheID, unit}, data, sure, d.Limits.CacheBytes, free) {
		d.startTimer()
	}
}

// Close ends the mapping and closes the descriptor. Nothing may still be
// reading, or holding bytes of the mapping.
func (r *Reader) Close() {
	r.dir.descriptors.forget(r)
	if r.mapping != nil {
		r.dir.removeMapped(r)
		r.dir.mappings.Add(-1)
		r.dir.mappedBytes.Add(-int64(len(r.Mapped)))
		r.dir.bitmapBytes.Add(-r.Verified.bytes())
		_ = r.mapping.Close() // read-only, so nothing is lost if this fails
	}
}
