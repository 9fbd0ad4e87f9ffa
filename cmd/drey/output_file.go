package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dreydb/drey/internal/hostfs"
)

// checkOutputFile refuses, before any work, a file that writeDurably must not make.
func checkOutputFile(storeDir, file string, overwrite bool) error {
	switch info, err := os.Lstat(file); {
	case liesIn(file, storeDir):
		return usagef("%s is the store, or lies inside it", file)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; to write through it, give - and redirect standard output", file)
	case !overwrite:
		return errExists(file)
	}
	return nil
}

func errExists(file string) error { return fmt.Errorf("%s exists; --overwrite replaces it", file) }

// errNotDurable is the one failure of writeDurably that leaves the file in place.
var errNotDurable = errors.New("is written, but may not outlast a power cut")

// writeDurably makes a file that is there only once it is whole and synced. It
// takes the owner, group and mode of the file that it replaces, or else is private.
func writeDurably(path string, overwrite bool, write func(io.Writer) error) error {
	folder, _ := filepath.Split(path)
	temporary := folder + ".drey-" + rand.Text() + ".tmp"
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, withoutPath(err))
	}
	err = write(file)
	if err == nil {
		if old, err := os.Lstat(path); err == nil && overwrite && old.Mode().IsRegular() {
			hostfs.SetAccess(file, old, old.Mode().Perm())
		}
		err = file.Sync()
	}
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = publishFile(temporary, path, overwrite)
	}
	_ = os.Remove(temporary) // A rename has taken it already.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == temporary {
		return fmt.Errorf("writing %s: %w", path, pathErr.Err)
	}
	if err != nil {
		return err
	}
	if err := hostfs.SyncFolder(folder + "."); err != nil {
		return fmt.Errorf("%s %w: %w", path, errNotDurable, err)
	}
	return nil
}

// publishFile spares a file that has appeared during the work: a link, unlike
// a rename, fails if the name is taken. Not every file system has links.
func publishFile(temporary, path string, overwrite bool) error {
	if !overwrite {
		if os.Link(temporary, path) == nil {
			return nil
		}
		if _, err := os.Lstat(path); err == nil {
			return errExists(path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(temporary, path)
}
