package blob

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
)

// granuleBytes is the stretch of a file that one bit of its bitmap stands for.
// No two values of at least this size start in the same granule.
const granuleBytes = 2 << 10

// File is a value file. It is safe for concurrent use.
type File struct {
	Ref files.Ref
	// Compression is the setting that it was written with.
	Compression compress.Method

	dir      *files.Dir
	size     atomic.Int64
	finished atomic.Bool
	syncErr  atomic.Pointer[error]

	mu      sync.Mutex                   // held to make a reader
	growing atomic.Pointer[files.Reader] // reads with pread until the file is finished
	final   atomic.Pointer[files.Reader]
}

// NewFile returns a file of which size bytes are durable. It does no I/O.
func NewFile(dir *files.Dir, ref files.Ref, setting compress.Method, size int64, finished bool) *File {
	f := &File{Ref: ref, Compression: setting, dir: dir}
	f.size.Store(size)
	f.finished.Store(finished)
	return f
}

// Name returns the file's name.
func (f *File) Name() string { return f.Ref.Name(files.Values) }

// Size returns how many of the file's bytes are durable.
func (f *File) Size() int64 { return f.size.Load() }

// Finished reports whether Size is final.
func (f *File) Finished() bool { return f.finished.Load() }

// Finish declares Size final. Nothing may point past it.
func (f *File) Finish() { f.finished.Store(true) }

// SyncErr returns why the values past Size will never be durable, or nil.
func (f *File) SyncErr() error {
	if err := f.syncErr.Load(); err != nil {
		return *err
	}
	return nil
}

// reader returns the reader for p. A value lies past the end of a finished file
// only if a crash or a failed sync left it in doubt, and the next flush copies it.
func (f *File) reader(p Pointer) (*files.Reader, error) {
	slot := &f.growing
	if f.Finished() && p.End() <= f.Size() {
		slot = &f.final
	}
	if r := slot.Load(); r != nil {
		return r, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := slot.Load(); r != nil {
		return r, nil
	}
	r := f.dir.NewReader(f.Ref, files.Values)
	if slot == &f.final {
		if err := r.Map(f.Size(), int(f.Size()/granuleBytes)); err != nil {
			return nil, err
		}
	}
	slot.Store(r)
	return r, nil
}

// Read returns the value at p: part of the file's mapping, or new memory.
func (f *File) Read(p Pointer) ([]byte, error) {
	r, err := f.reader(p)
	if err != nil {
		return nil, err
	}
	if p.Framed {
		value := make([]byte, 0, p.Length)
		err := streamFrames(r, p, func(chunk []byte) error {
			value = append(value, chunk...)
			return nil
		})
		return value, err
	}
	value, err := r.Read(nil, p.Offset, p.Length)
	if err != nil {
		return nil, err
	}
	granule, markable := int(p.Offset/granuleBytes), p.Length >= granuleBytes
	if markable && r.Verified.Has(granule) {
		if p.Length >= chunkBytes/2 { // a few pages are not worth asking about
			r.Prefetch(p.Offset, p.Length)
		}
		return value, nil
	}
	r.Prefetch(p.Offset, p.Length)
	if r.Bind(xxh3.Hash(value), p.Offset) != p.Checksum {
		return nil, errChecksum(r, p)
	}
	if markable {
		r.Verified.Add(granule)
	}
	return value, nil
}

// Stream hands the value at p to use in pieces, each valid during its call.
// It always verifies, but a plain value only after the last piece: nothing
// counts unless Stream returns nil.
func (f *File) Stream(p Pointer, use func(piece []byte) error) error {
	r, err := f.reader(p)
	if err != nil {
		return err
	}
	if p.Framed {
		return streamFrames(r, p, use)
	}
	const pieceBytes = 4 * chunkBytes
	var hash xxh3.Hasher
	var piece []byte
	r.Prefetch(p.Offset, p.Length)
	for at := p.Offset; at < p.End(); at += pieceBytes {
		piece, err = r.Read(piece, at, min(pieceBytes, p.End()-at))
		if err != nil {
			return err
		}
		_, _ = hash.Write(piece) // never fails
		if err := use(piece); err != nil {
			return err
		}
	}
	if r.Bind(hash.Sum64(), p.Offset) != p.Checksum {
		return errChecksum(r, p)
	}
	return nil
}

// Verify checks the value at p.
func (f *File) Verify(p Pointer) error { return f.Stream(p, func([]byte) error { return nil }) }

// Preload verifies the value at p, and remembers that if Read can use it.
func (f *File) Preload(p Pointer) error {
	r, err := f.reader(p)
	if err != nil || p.Framed || r.Mapped == nil {
		return f.Verify(p)
	}
	_, err = f.Read(p)
	return err
}

// CheckSize verifies that the file is in the folder and is long enough.
func (f *File) CheckSize() error { return f.dir.CheckSize(f.Name(), f.Size()) }

func streamFrames(r *files.Reader, p Pointer, use func(chunk []byte) error) error {
	r.Prefetch(p.Offset, p.Stored)
	at, left := p.Offset, p.Length
	for at < p.End() {
		packed, size, err := readFrame(r, p, at)
		if err != nil {
			return err
		}
		chunk, _, ok := compress.Unpack(packed)
		if !ok || int64(len(chunk)) > left {
			return errChecksum(r, p)
		}
		if err := use(chunk); err != nil {
			return err
		}
		at, left = at+frameHeaderBytes+size, left-int64(len(chunk))
	}
	if at != p.End() || left != 0 {
		return errChecksum(r, p)
	}
	return nil
}

// readFrame returns the frame of p at an offset, and its size after its header.
func readFrame(r *files.Reader, p Pointer, at int64) (packed []byte, size int64, err error) {
	header, err := r.Read(nil, at, frameHeaderBytes)
	if err != nil {
		return nil, 0, err
	}
	size = int64(binary.LittleEndian.Uint32(header))
	if size > maxFrameBytes {
		return nil, 0, errChecksum(r, p)
	}
	packed, err = r.Unseal(at+frameHeaderBytes, size)
	return packed, size, err
}

// MethodOf returns how the first piece of a framed value is compressed.
func (f *File) MethodOf(p Pointer) (compress.Method, error) {
	r, err := f.reader(p)
	if err != nil {
		return compress.None, err
	}
	packed, _, err := readFrame(r, p, p.Offset)
	return compress.MethodOf(packed), err
}

func errChecksum(r *files.Reader, p Pointer) error {
	return r.Corruptf("the value of %d bytes at offset %d fails its checksum", p.Length, p.Offset)
}

// Trim gives back what a crash left past the file's end. Nothing may be reading.
func (f *File) Trim() error {
	f.Close()
	file, err := f.dir.Folder.OpenWritable(f.Name())
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Truncate(f.Size())
}

// Close releases the file's mapping and descriptor. Nothing may be reading.
func (f *File) Close() {
	for _, slot := range []*atomic.Pointer[files.Reader]{&f.growing, &f.final} {
		if r := slot.Swap(nil); r != nil {
			r.Close()
		}
	}
}
