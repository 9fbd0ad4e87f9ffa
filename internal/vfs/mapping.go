//go:build !wasm

package vfs

import (
	"errors"
	"math/bits"
	"sync"
)

// mapped is what all the stores of the process have mapped. The Go runtime dies
// if the system refuses it a mapping, so they must leave it room.
var mapped struct {
	sync.Mutex
	count int
	bytes int64
}

// maxMappings is half of what Linux allows a process by default.
const maxMappings = 32 << 10

// claimMapping reports whether the process has room to map size more bytes,
// and if so counts them.
func claimMapping(size int64) bool {
	mapped.Lock()
	defer mapped.Unlock()
	spare := spareAddressSpace()
	if mapped.count >= maxMappings || spare-size < minSpareBytes || mapped.bytes+size > (spare+mapped.bytes)/addressSpaceParts {
		return false
	}
	mapped.count++
	mapped.bytes += size
	return true
}

func releaseMapping(size int64) {
	mapped.Lock()
	defer mapped.Unlock()
	mapped.count--
	mapped.bytes -= size
}

func (f *diskFile) Map(size int64) (Mapping, error) {
	if bits.UintSize < 64 {
		return nil, pathError("map", f.path, errors.ErrUnsupported)
	}
	fileSize, err := f.Size()
	if err != nil {
		return nil, err
	}
	// A page beyond the end would fault when touched, far from the cause.
	if err := checkMapSize(size, fileSize); err != nil {
		return nil, pathError("map", f.path, err)
	}
	m := &diskMapping{path: f.path}
	if size == 0 {
		return m, nil
	}
	if !claimMapping(size) {
		return nil, pathError("map", f.path, errors.ErrUnsupported)
	}
	m.data, err = f.mapBytes(int(size))
	if err != nil {
		releaseMapping(size)
		return nil, pathError("map", f.path, err)
	}
	return m, nil
}

type diskMapping struct {
	path string
	data []byte
}

func (m *diskMapping) Bytes() []byte { return m.data }

func (m *diskMapping) Prefetch(offset, length int64) {
	if start, end := clampSpan(offset, length, int64(len(m.data))); start < end {
		prefetchPages(m.data[start&^(pageBytes-1) : end])
	}
}

func (m *diskMapping) Close() error {
	data := m.data
	if data == nil {
		return nil
	}
	m.data = nil // the address may soon be another mapping's
	defer releaseMapping(int64(len(data)))
	return pathError("unmap", m.path, unmapBytes(data))
}
