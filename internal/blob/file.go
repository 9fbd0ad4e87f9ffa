package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
)

// granuleBytes is the stretch of a file that one bit of its bitmap stands for.
// No two values of at least this size start in the same granule.
const granuleBytes = 2 << 10

// A value of at least unmappedBytes is streamed with pread. Through a mapping, one
// pass would leave all of it counted as the process's memory.
const unmappedBytes = 4 << 20

// ErrValueSize means that a value is too large to be held in memory.
var ErrValueSize = errors.New("drey: a value must be at most 1 GiB")

// File is a value file. It is safe for concurrent use.
type File struct {
	Ref files.Ref
	// Compression is the setting that it was written with.
	Compression compress.Method

	dir      *files.Dir
	size     atomic.Int64
	finished atomic.Bool
	syncErr  atomic.Pointer[error]

	mu       sync.Mutex                   // held to map the file
	mapped   atomic.Pointer[files.Reader] // only once the file is finished
	unmapped atomic.Pointer[files.Reader]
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

// Grow takes what a later manifest says of a file that another process writes.
func (f *File) Grow(size int64, finished bool) {
	f.size.Store(size) // first, since Size is final once it is finished
	f.finished.Store(finished)
}

// SyncErr returns why the values past Size will never be durable, or nil.
func (f *File) SyncErr() error {
	if err := f.syncErr.Load(); err != nil {
		return *err
	}
	return nil
}

// reader returns the reader for p, which has a mapping if it can. A value lies past
// the end of a finished file only if a crash or a failed sync left it in doubt, and
// the next flush copies it.
func (f *File) reader(p Pointer) (*files.Reader, error) {
	if !f.Finished() || p.End() > f.Size() {
		return f.unmappedReader(), nil
	}
	if r := f.mapped.Load(); r != nil {
		return r, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.mapped.Load(); r != nil {
		return r, nil
	}
	r := f.dir.NewReader(f.Ref, files.Values)
	if err := r.Map(f.Size(), int(f.Size()/granuleBytes)); err != nil {
		return nil, err
	}
	f.mapped.Store(r)
	return r, nil
}

func (f *File) unmappedReader() *files.Reader {
	if f.unmapped.Load() == nil {
		f.unmapped.CompareAndSwap(nil, f.dir.NewReader(f.Ref, files.Values))
	}
	return f.unmapped.Load()
}

// streamReader returns the reader for one pass over p.
func (f *File) streamReader(p Pointer) (*files.Reader, error) {
	if p.Stored >= unmappedBytes {
		return f.unmappedReader(), nil
	}
	return f.reader(p)
}

// WholeBytes returns the size of the largest value that a folder's store holds in memory.
func WholeBytes(dir *files.Dir) int64 { return cmp.Or(dir.Limits.WholeBytes, MaxValueBytes) }

// WholeBytes is the function of that name, for the file's folder.
func (f *File) WholeBytes() int64 { return WholeBytes(f.dir) }

// CheckWhole returns ErrValueSize if the value at p is too large to be read whole.
func (f *File) CheckWhole(p Pointer) error {
	if p.Length > f.WholeBytes() {
		return fmt.Errorf("%w to be read whole, and this one is %d bytes; read it with Reader", ErrValueSize, p.Length)
	}
	return nil
}

// Read returns the value at p: part of the file's mapping, or new memory.
func (f *File) Read(p Pointer) ([]byte, error) {
	if p.Framed {
		return f.ReadCopy(p)
	}
	if err := f.CheckWhole(p); err != nil {
		return nil, err
	}
	r, err := f.reader(p)
	if err != nil {
		return nil, err
	}
	value, err := r.Read(nil, p.Offset, p.Length)
	if err != nil {
		return nil, err
	}
	granule, markable := int(p.Offset/granuleBytes), p.Length >= granuleBytes
	if markable && r.Verified.Has(granule) {
		if p.Length >= maxPieceBytes/2 { // a few pages are not worth asking about
			r.Prefetch(p.Offset, p.Length)
		}
		return value, nil
	}
	r.Prefetch(p.Offset, p.Stored)
	if err := verifyPlain(r, p, value); err != nil {
		return nil, err
	}
	if markable {
		r.Verified.Add(granule)
	}
	return value, nil
}

// verifyPlain checks the whole of a plain value that has been read.
func verifyPlain(in *files.Reader, p Pointer, value []byte) (err error) {
	pieces, c := index{in: in, p: p}, piece{length: p.Length, offset: p.Offset, checksum: p.Checksum}
	for start := int64(0); start < p.Length; start = c.end() {
		if p.Indexed() {
			c, err = pieces.find(start)
			if err != nil {
				return err
			}
		}
		if !c.matches(in, value[c.start:c.end()]) {
			return errChecksum(in, p)
		}
	}
	return nil
}

// ReadOwn is Read for a caller who is to own the bytes.
func (f *File) ReadOwn(p Pointer) ([]byte, error) {
	if p.Framed || p.Stored >= unmappedBytes {
		return f.ReadCopy(p)
	}
	value, err := f.Read(p)
	return bytes.Clone(value), err
}

// ReadCopy returns the value at p in new memory, verified afresh. It takes no other
// memory that grows with the value.
func (f *File) ReadCopy(p Pointer) ([]byte, error) {
	if err := f.CheckWhole(p); err != nil {
		return nil, err
	}
	value := make([]byte, 0, p.Length)
	err := f.Stream(p, func(piece []byte) error {
		value = append(value, piece...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

// Stream hands the value at p to use in pieces, each valid during its call. It always
// verifies, but some values only after the last piece: nothing counts unless Stream
// returns nil.
func (f *File) Stream(p Pointer, use func(piece []byte) error) error {
	in, err := f.streamReader(p)
	if err != nil {
		return err
	}
	return walk(in, p, func(_ piece, data []byte) error { return use(data) })
}

// Verify checks the value at p, unless ctx ends first.
func (f *File) Verify(ctx context.Context, p Pointer) error {
	return f.Stream(p, func([]byte) error { return ctx.Err() })
}

// Preload verifies the value at p, and remembers that if Read can use it.
func (f *File) Preload(p Pointer) error {
	if !p.Framed && f.CheckWhole(p) == nil {
		if r, err := f.reader(p); err == nil && r.Mapped != nil {
			_, err = f.Read(p)
			return err
		}
	}
	return f.Verify(context.Background(), p)
}

// FilledBy reports whether the file is finished, and has nothing but the value at p.
// Such a file is either all live or all garbage, so no merge need move its value.
func (f *File) FilledBy(p Pointer) bool { return f.Finished() && p.Offset == 0 && p.Stored == f.Size() }

// CheckSize verifies that the file is in the folder and is long enough.
func (f *File) CheckSize() error { return f.dir.CheckSize(f.Name(), f.Size()) }

// MethodOf returns how the first piece of a framed value is compressed.
func (f *File) MethodOf(p Pointer) (compress.Method, error) {
	in, err := f.streamReader(p)
	if err != nil {
		return compress.None, err
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	packed, _, err := s.openFrame(in, p, p.Offset)
	return compress.MethodOf(packed), err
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
	for _, slot := range []*atomic.Pointer[files.Reader]{&f.unmapped, &f.mapped} {
		if r := slot.Swap(nil); r != nil {
			r.Close()
		}
	}
}
