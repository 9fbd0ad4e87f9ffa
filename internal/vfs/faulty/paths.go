package faulty

import (
	"io"

	"github.com/dreydb/drey/internal/vfs"
)

// The methods in this file are those of vfs.Folder for a whole path, with which
// a test plays an operator or another program. Each is one step.

func (d *Disk) top() *folder { return &folder{disk: d, node: d.root} }

// Create makes a new file.
func (d *Disk) Create(path string) (vfs.File, error) { return d.top().Create(path, "") }

// Open opens a file for reading.
func (d *Disk) Open(path string) (vfs.File, error) { return d.top().Open(path) }

// OpenWritable opens a file for reading and writing.
func (d *Disk) OpenWritable(path string) (vfs.File, error) { return d.top().OpenWritable(path) }

// Remove removes a file or an empty directory.
func (d *Disk) Remove(path string) error { return d.top().Remove(path) }

// Rename moves a file or a directory.
func (d *Disk) Rename(from, to string) error { return d.top().Rename(from, to) }

// Link makes to a hard link to from.
func (d *Disk) Link(from, to string) error { return d.top().link(d.top(), from, to) }

// find returns a directory that is not counted as open.
func (d *Disk) find(dir string) (f *folder, err error) {
	err = d.behind("open", dir, func() error {
		f = &folder{disk: d, path: dir}
		f.node, err = d.root.Dir(dir)
		return err
	})
	return f, err
}

// List returns the names in a directory.
func (d *Disk) List(dir string) ([]string, error) {
	f, err := d.find(dir)
	if err != nil {
		return nil, err
	}
	return f.List()
}

// Lock claims a directory until the result is closed.
func (d *Disk) Lock(dir string, shared bool) (io.Closer, error) {
	f, err := d.find(dir)
	if err != nil {
		return nil, err
	}
	return f, f.Lock(shared)
}
