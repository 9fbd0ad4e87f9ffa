package vfs

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/dreydb/drey/internal/vfs/dirtree"
)

// NewMemory returns an empty file system that lives on the heap. Its root is
// named "/", "." or "". A file is freed once nothing names, opens or maps it.
func NewMemory() FS { return &memory{root: dirtree.NewDir[contents]()} }

type memory struct {
	mu   sync.Mutex // guards the tree, but not the files' contents
	root *memoryNode
}

type memoryNode = dirtree.Node[contents]

// locked runs an operation on the tree, and names its error.
func (m *memory) locked(op, path string, run func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return pathError(op, path, run())
}

func (m *memory) MakeDir(dir string) error {
	return m.locked("mkdir", dir, func() error {
		return m.root.MakeDir(dir, dirtree.Entry[contents].Set)
	})
}

func (m *memory) OpenFolder(dir string) (folder Folder, err error) {
	err = m.locked("open", dir, func() error {
		node, err := m.root.Dir(dir)
		if err == nil {
			folder = &memoryFolder{fs: m, node: node, path: dir}
		}
		return err
	})
	return folder, err
}

func (m *memory) SyncDir(dir string) error {
	_, err := m.OpenFolder(dir)
	return err
}

type memoryFolder struct {
	fs        *memory
	node      *memoryNode
	path      string
	locked    bool
	byteLocks ByteLocks
}

func (d *memoryFolder) Create(name, _ string) (file File, err error) {
	path := filepath.Join(d.path, name)
	err = d.fs.locked("open", path, func() error {
		entry, err := d.node.Free(name)
		if err == nil {
			node := &memoryNode{}
			entry.Set(node)
			file = &memoryFile{contents: &node.Value, path: path, writable: true}
		}
		return err
	})
	return file, err
}

func (d *memoryFolder) Open(name string) (File, error)            { return d.open(name, false) }
func (d *memoryFolder) OpenReplaceable(name string) (File, error) { return d.open(name, false) }
func (d *memoryFolder) OpenWritable(name string) (File, error)    { return d.open(name, true) }

func (d *memoryFolder) open(name string, writable bool) (file File, err error) {
	path := filepath.Join(d.path, name)
	err = d.fs.locked("open", path, func() error {
		node, err := d.node.File(name)
		if err == nil {
			file = &memoryFile{contents: &node.Value, path: path, writable: writable}
		}
		return err
	})
	return file, err
}

func (d *memoryFolder) Size(name string) (int64, error) {
	file, err := d.Open(name)
	if err != nil {
		return 0, err
	}
	return file.Size()
}

func (d *memoryFolder) Remove(name string) error {
	return d.fs.locked("remove", filepath.Join(d.path, name), func() error {
		entry, err := d.node.Removable(name)
		if err == nil {
			entry.Set(nil)
		}
		return err
	})
}

func (d *memoryFolder) Rename(from, to string) error {
	return d.fs.locked("rename "+from+" to", filepath.Join(d.path, to), func() error {
		source, target, err := d.node.Renamable(from, to)
		if err == nil && source.Node != target.Node {
			source.Set(nil)
			target.Set(source.Node)
		}
		return err
	})
}

func (d *memoryFolder) Link(from Folder, name string) error {
	return d.fs.locked("link", filepath.Join(d.path, name), func() error {
		source, ok := from.(*memoryFolder)
		if !ok || source.fs != d.fs {
			return errors.ErrUnsupported
		}
		node, err := source.node.File(name)
		if err != nil {
			return err
		}
		target, err := d.node.Free(name)
		if err == nil {
			target.Set(node)
		}
		return err
	})
}

func (d *memoryFolder) List() ([]string, error) {
	d.fs.mu.Lock()
	defer d.fs.mu.Unlock()
	return d.node.Names(), nil
}

func (*memoryFolder) Sync() error               { return nil }
func (*memoryFolder) SyncParent() error         { return nil }
func (*memoryFolder) FreeBytes() (int64, error) { return Unlimited, nil }

func (d *memoryFolder) Lock(shared bool) error {
	return d.fs.locked("lock", d.path, func() error {
		if !d.node.TryLock(shared) {
			return ErrLocked
		}
		d.locked = true
		return nil
	})
}

func (d *memoryFolder) ByteLocks(Side, string) (ByteLocks, error) {
	d.byteLocks = d.node.NewByteLocks(&d.fs.mu)
	return d.byteLocks, nil
}

func (d *memoryFolder) Close() error {
	if d.byteLocks != nil {
		d.byteLocks.Close()
	}
	d.fs.mu.Lock()
	defer d.fs.mu.Unlock()
	if d.locked {
		d.node.Unlock()
		d.locked = false
	}
	return nil
}
