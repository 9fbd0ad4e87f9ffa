// Package vfstest lets a test act on any vfs.FS by path, as an operator or
// another program would. Only tests import it.
package vfstest

import (
	"io"
	"path/filepath"

	"github.com/dreydb/drey/internal/vfs"
)

// Paths has the methods of vfs.Folder, but looks a path up at every call.
type Paths struct{ vfs.FS }

func in[T any](p Paths, dir string, call func(vfs.Folder) (T, error)) (result T, err error) {
	folder, err := p.OpenFolder(dir)
	if err != nil {
		return result, err
	}
	defer folder.Close()
	return call(folder)
}

func (p Paths) do(dir string, call func(vfs.Folder) error) error {
	_, err := in(p, dir, func(d vfs.Folder) (struct{}, error) { return struct{}{}, call(d) })
	return err
}

// Create makes a new, private file.
func (p Paths) Create(path string) (vfs.File, error) {
	return in(p, filepath.Dir(path), func(d vfs.Folder) (vfs.File, error) { return d.Create(filepath.Base(path), "no model") })
}

// Open opens a file for reading.
func (p Paths) Open(path string) (vfs.File, error) {
	return in(p, filepath.Dir(path), func(d vfs.Folder) (vfs.File, error) { return d.Open(filepath.Base(path)) })
}

// OpenWritable opens a file for reading and writing.
func (p Paths) OpenWritable(path string) (vfs.File, error) {
	return in(p, filepath.Dir(path), func(d vfs.Folder) (vfs.File, error) { return d.OpenWritable(filepath.Base(path)) })
}

// Remove removes a file.
func (p Paths) Remove(path string) error {
	return p.do(filepath.Dir(path), func(d vfs.Folder) error { return d.Remove(filepath.Base(path)) })
}

// Rename moves a file or a directory to a path in its own directory, or below it.
func (p Paths) Rename(from, to string) error {
	dir := filepath.Dir(from)
	to, err := filepath.Rel(dir, to)
	if err != nil {
		return err
	}
	return p.do(dir, func(d vfs.Folder) error { return d.Rename(filepath.Base(from), to) })
}

// List returns the names in a directory.
func (p Paths) List(dir string) ([]string, error) { return in(p, dir, vfs.Folder.List) }

// FreeBytes returns the room that the disk reports.
func (p Paths) FreeBytes(dir string) (int64, error) { return in(p, dir, vfs.Folder.FreeBytes) }

// Lock claims a directory until the result is closed.
func (p Paths) Lock(dir string, shared bool) (io.Closer, error) {
	folder, err := p.OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	if err := folder.Lock(shared); err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// ReadFile returns all of a file.
func (p Paths) ReadFile(path string) ([]byte, error) {
	file, err := p.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, vfs.Unlimited))
}

// WriteFile makes a new file with the given bytes.
func (p Paths) WriteFile(path string, data []byte) error {
	file, err := p.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(data, 0)
	return err
}
