package snapshots

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"github.com/dreydb/drey/internal/hostfs"
	"github.com/dreydb/drey/internal/manifest"
)

// A model is the folder of a store. New files and folders take the owner, group
// and mode of its manifest, as that store's own files do. So a snapshot is as
// private as the data in it, and one that root wrote locks no owner out.
type model struct{ *os.Root }

// makeFolder makes a folder in parent, unless that name is taken.
func (m model) makeFolder(parent *os.Root, name string) error {
	err := parent.Mkdir(name, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	folder, err := parent.Open(name)
	if err == nil {
		err = errors.Join(m.setAccess(folder, hostfs.FolderMode), folder.Close())
	}
	if err != nil {
		_ = parent.Remove(name) // The next attempt would otherwise leave its access as it is.
	}
	return err
}

// createFile makes an empty file in parent.
func (m model) createFile(parent *os.Root, name string) (*os.File, error) {
	file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err := m.setAccess(file, fs.FileMode.Perm); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// setAccess gives file the manifest's owner and group, and what mode makes of its mode.
func (m model) setAccess(file *os.File, mode func(fs.FileMode) fs.FileMode) error {
	if runtime.GOOS == "windows" { // Files there take their access from their folder.
		return nil
	}
	info, err := m.Stat(manifest.Name)
	if err == nil {
		hostfs.SetAccess(file, info, mode(info.Mode()))
	}
	return err
}
