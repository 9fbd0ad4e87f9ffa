package enginetest

import (
	"bytes"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/vfs"
)

// Disk is a memory disk that counts what is done to it. It overwrites a mapping
// when that is closed, so bytes lent for too long show as they would not on the
// plain memory disk.
type Disk struct {
	vfs.FS
	TablesCreated, ValueFilesCreated atomic.Int64
	Reads, Syncs                     atomic.Int64 // calls of ReadAt and Sync
	OpenFiles, OpenMappings          atomic.Int64
	// BeforeSync, if set, runs in each sync of a file.
	BeforeSync atomic.Pointer[func(path string)]
	// ReadError, if set, fails every ReadAt, and SyncError every Sync.
	ReadError, SyncError atomic.Pointer[error]
	// Full refuses every write that would make a file longer.
	Full atomic.Bool
}

// OpenFolder implements [vfs.FS].
func (d *Disk) OpenFolder(dir string) (vfs.Folder, error) {
	inner, err := d.FS.OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	return &folder{inner, d, dir}, nil
}

type folder struct {
	vfs.Folder
	disk *Disk
	path string
}

func (f *folder) Create(name, model string) (vfs.File, error) {
	switch {
	case strings.HasSuffix(name, string(files.Table)):
		f.disk.TablesCreated.Add(1)
	case strings.HasSuffix(name, string(files.Values)):
		f.disk.ValueFilesCreated.Add(1)
	}
	return f.count(func(name string) (vfs.File, error) { return f.Folder.Create(name, model) }, name)
}

func (f *folder) Open(name string) (vfs.File, error) { return f.count(f.Folder.Open, name) }

func (f *folder) OpenReplaceable(name string) (vfs.File, error) {
	return f.count(f.Folder.OpenReplaceable, name)
}

func (f *folder) OpenWritable(name string) (vfs.File, error) {
	return f.count(f.Folder.OpenWritable, name)
}

func (f *folder) Link(from vfs.Folder, name string) error {
	if counted, ok := from.(*folder); ok {
		from = counted.Folder
	}
	return f.Folder.Link(from, name)
}

func (f *folder) count(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	inner, err := open(name)
	if err != nil {
		return nil, err
	}
	f.disk.OpenFiles.Add(1)
	return &file{inner, f.disk, filepath.Join(f.path, name)}, nil
}

type file struct {
	vfs.File
	disk *Disk
	path string
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.Reads.Add(1)
	if err := f.disk.ReadError.Load(); err != nil {
		return 0, *err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if size, err := f.Size(); err == nil && f.disk.Full.Load() && offset+int64(len(p)) > size {
		return 0, vfs.ErrNoSpace
	}
	return f.File.WriteAt(p, offset)
}

func (f *file) Sync() error {
	f.disk.Syncs.Add(1)
	if before := f.disk.BeforeSync.Load(); before != nil {
		(*before)(f.path)
	}
	if err := f.disk.SyncError.Load(); err != nil {
		return *err
	}
	return f.File.Sync()
}

func (f *file) Close() error {
	err := f.File.Close()
	if err == nil {
		f.disk.OpenFiles.Add(-1)
	}
	return err
}

func (f *file) Map(size int64) (vfs.Mapping, error) {
	inner, err := f.File.Map(size)
	if err != nil {
		return nil, err
	}
	f.disk.OpenMappings.Add(1)
	return &mapping{inner, f.disk, bytes.Clone(inner.Bytes())[:size:size]}, nil
}

type mapping struct {
	vfs.Mapping
	disk *Disk
	data []byte
}

func (m *mapping) Bytes() []byte { return m.data }

func (m *mapping) Close() error {
	copy(m.data, bytes.Repeat([]byte{0xDB}, len(m.data)))
	m.disk.OpenMappings.Add(-1)
	return m.Mapping.Close()
}
