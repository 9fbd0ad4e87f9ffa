// Package hostfs is for the code that works on a store from outside the library:
// the commands, and package bolt when it turns a file into a folder. It keeps
// hold of a folder that may be renamed, syncs folders, and passes on owners.
package hostfs

import (
	"errors"
	"io/fs"
	"os"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
)

// Folder is an open folder. The methods of its Root act on that folder even
// after it has been renamed, or another has taken its path.
type Folder struct {
	*os.Root
	info fs.FileInfo
}

// OpenFolder opens the folder at path. A program that may change its working
// directory must give an absolute path. Until the folder is closed, Windows lets
// nobody rename or remove it.
func OpenFolder(path string) (*Folder, error) { return newFolder(os.OpenRoot(path)) }

// OpenFolder opens a folder inside f. It follows no link that leads out of f.
func (f *Folder) OpenFolder(name string) (*Folder, error) { return newFolder(f.OpenRoot(name)) }

func newFolder(root *os.Root, err error) (*Folder, error) {
	if err != nil {
		return nil, err
	}
	info, err := root.Stat(".")
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &Folder{root, info}, nil
}

// Info describes the folder as it was when it was opened.
func (f *Folder) Info() fs.FileInfo { return f.info }

// IsAtPath reports whether the path that the folder was opened by still leads to it.
func (f *Folder) IsAtPath() bool {
	now, err := os.Stat(f.Name())
	return err == nil && os.SameFile(now, f.info)
}

// Names lists what the folder holds, in order.
func (f *Folder) Names() ([]string, error) {
	entries, err := fs.ReadDir(f.FS(), ".")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// StoreFiles lists the files of the store in the folder. The manifest comes
// last, and is listed even if it is missing.
func (f *Folder) StoreFiles() ([]string, error) {
	names, err := f.Names()
	var own []string
	for _, name := range names {
		if files.IsOwn(name) {
			own = append(own, name)
		}
	}
	return append(own, manifest.Name), err
}

// CloseAndRemoveIfEmpty closes the folder, and removes it unless it holds
// anything. A folder can be removed only by name, so one that has moved stays.
func (f *Folder) CloseAndRemoveIfEmpty() error {
	atPath := f.IsAtPath()
	if err := f.Close(); err != nil || !atPath {
		return err
	}
	return os.Remove(f.Name())
}

// CloseAndRemoveAll removes all that the folder holds, wherever it is now, and
// then calls CloseAndRemoveIfEmpty. A folder that is gone already is no error.
func (f *Folder) CloseAndRemoveAll() error {
	names, err := f.Names()
	if errors.Is(err, fs.ErrNotExist) {
		return f.Close()
	}
	for _, name := range names {
		err = errors.Join(err, f.RemoveAll(name))
	}
	return errors.Join(err, f.CloseAndRemoveIfEmpty())
}
