package vfs

import (
	"io"
	"io/fs"
	"math"
	"sync"
)

// contents are a file's bytes, shared by its links and handles. A mapping is a
// slice of data, and keeps its array alive if the file moves to another.
type contents struct {
	mu     sync.RWMutex
	data   []byte // zero from its length to its capacity
	mapped bool   // the present array has been lent to a mapping
}

func (c *contents) move(size, capacity int) {
	data := make([]byte, size, capacity)
	copy(data, c.data)
	c.data, c.mapped = data, false
}

func (c *contents) resize(size int) {
	switch {
	case size < len(c.data):
		c.move(size, size)
	case size > cap(c.data):
		c.move(size, max(size, 2*cap(c.data)))
	default:
		c.data = c.data[:size]
	}
}

// trim gives back the room that was kept for appends, unless a mapping would
// hold on to it anyway.
func (c *contents) trim() {
	if size := len(c.data); !c.mapped && cap(c.data)-size > size/8 {
		c.move(size, size)
	}
}

type memoryFile struct {
	*contents
	path     string
	writable bool
	closed   bool // guarded by contents.mu
}

// check refuses a closed file, and an offset or size below zero.
func (f *memoryFile) check(op string, position int64) error {
	switch {
	case f.closed:
		return pathError(op, f.path, fs.ErrClosed)
	case position < 0:
		return pathError(op, f.path, fs.ErrInvalid)
	}
	return nil
}

func (f *memoryFile) checkWrite(op string, offset int64, length int) error {
	switch err := f.check(op, offset); {
	case err != nil:
		return err
	case !f.writable:
		return pathError(op, f.path, fs.ErrPermission)
	case offset > int64(math.MaxInt-length):
		return pathError(op, f.path, ErrNoSpace)
	}
	return nil
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if err := f.check("read", offset); err != nil {
		return 0, err
	}
	n := copy(p, f.data[min(offset, int64(len(f.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.checkWrite("write", offset, len(p)); err != nil || len(p) == 0 {
		return 0, err
	}
	f.resize(max(len(f.data), int(offset)+len(p)))
	return copy(f.data[offset:], p), nil
}

func (f *memoryFile) Size() (int64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return int64(len(f.data)), f.check("stat", 0)
}

func (f *memoryFile) Truncate(size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.checkWrite("truncate", size, 0); err != nil {
		return err
	}
	f.resize(int(size))
	return nil
}

// Allocate does nothing, since the heap has no limit to find.
func (f *memoryFile) Allocate(int64) error { return nil }

func (f *memoryFile) Sync() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.check("sync", 0)
}

func (*memoryFile) StartWriteback(int64, int64) {}
func (*memoryFile) Prefetch(int64, int64)       {}

func (f *memoryFile) Map(size int64) (Mapping, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.check("map", size); err != nil {
		return nil, err
	}
	if err := checkMapSize(size, int64(len(f.data))); err != nil {
		return nil, pathError("map", f.path, err)
	}
	f.mapped = true
	return &memoryMapping{f.data[:size:size]}, nil
}

func (f *memoryFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.check("close", 0); err != nil {
		return err
	}
	f.closed = true
	if f.writable {
		f.trim()
	}
	return nil
}

type memoryMapping struct{ data []byte }

func (m *memoryMapping) Bytes() []byte       { return m.data }
func (*memoryMapping) Prefetch(int64, int64) {}

func (m *memoryMapping) Close() error {
	m.data = nil
	return nil
}
