package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/hostfs"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs"
)

// createOrChange runs work on the store, creating it if need be. If work fails
// and has committed nothing, a store that it created is removed again.
func (s store) createOrChange(work func(*drey.DB) error) error {
	if isMissing(manifestPath(s.dir)) {
		return keepingFolderOwner(s.dir, func() error { return s.create(work) })
	}
	db, err := drey.Open(s.dir, &s.options)
	if err != nil {
		return err
	}
	return closeAfter(db, work)
}

// create holds the folders that it may have to remove from the start, since by
// the time that work fails their paths may lead to somebody else's.
func (s store) create(work func(*drey.DB) error) error {
	missing := missingFolders(s.dir)
	db, err := drey.Open(s.dir, &s.options)
	if err != nil {
		return err
	}
	folder, err := hostfs.OpenFolder(s.dir)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	created := openFolders(missing)

	err = closeAfter(db, work)
	removed := err != nil && s.removeIfEmpty(folder) == nil
	folder.Close()
	for _, folder := range created {
		if removed {
			_ = folder.CloseAndRemoveIfEmpty() // The error of work matters more.
		} else {
			folder.Close()
		}
	}
	return err
}

// keepingFolderOwner calls create. If that makes a store in a folder that another
// user has prepared, the store's files become that user's, and stay private.
func keepingFolderOwner(dir string, create func() error) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !isMissing(manifestPath(dir)) {
		return create()
	}
	folder, err := hostfs.OpenFolder(dir)
	if err != nil {
		return create() // It says what is wrong with the folder.
	}
	defer folder.Close()
	err = create()
	if _, noStore := folder.Stat(manifest.Name); noStore != nil {
		return err
	}
	return cmp.Or(err, folder.GiveStoreTo(folder.Info()))
}

// manifestPath does not clean dir, because link/../store would then name another
// folder than the one that the system opens, except on Windows.
func manifestPath(dir string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(dir, manifest.Name)
	}
	return dir + "/" + manifest.Name
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// missingFolders returns dir and those above it that do not exist, deepest first.
func missingFolders(dir string) (missing []string) {
	for dir = filepath.Clean(dir); isMissing(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		missing = append(missing, dir)
	}
	return missing
}

// openFolders leaves out the folders that cannot be opened.
func openFolders(paths []string) (folders []*hostfs.Folder) {
	for _, path := range paths {
		if folder, err := hostfs.OpenFolder(path); err == nil {
			folders = append(folders, folder)
		}
	}
	return folders
}

var (
	errNotEmpty = errors.New("the store is not empty")
	errMoved    = errors.New("the store's folder has moved")
)

// removeIfEmpty deletes the files of the store in folder. It holds the store open
// from the check to the removal, so that no other program can commit in between.
func (s store) removeIfEmpty(folder *hostfs.Folder) error {
	if !folder.IsAtPath() {
		return errMoved
	}
	err := s.readAlone(func(db *drey.DB) error {
		if !folder.IsAtPath() { // Then db may be another store.
			return errMoved
		}
		if err := db.View(mustBeEmpty); err != nil {
			return err
		}
		names, err := folder.StoreFiles()
		for _, name := range names {
			if err == nil {
				err = folder.Remove(name)
			}
		}
		return err
	})
	if err == nil && runtime.GOOS != "linux" { // Locking leaves a file there.
		_ = folder.Remove(vfs.LockName)
	}
	return err
}

func mustBeEmpty(tx drey.Tx) error {
	sequence, err := tx.Sequence()
	if sequence > 0 || tx.Cursor(drey.Range{}).First() || tx.Buckets().First() {
		return errNotEmpty
	}
	return cmp.Or(err, tx.Err())
}
