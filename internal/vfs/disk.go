//go:build !wasm

package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Disk is the operating system's file system.
var Disk FS = disk{}

// A store is private to its owner. The directories above it are left to the umask.
const (
	filePerm   = 0o600
	dirPerm    = 0o700
	parentPerm = 0o777
)

type disk struct{}

func (d disk) MakeDir(dir string) error { return d.makeDir(filepath.Clean(dir), dirPerm) }

func (d disk) SyncDir(dir string) error {
	folder, err := d.OpenFolder(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// repeatWhile calls again after a passing failure, with naps that add up to about patience.
func repeatWhile(passing func(error) bool, patience time.Duration, call func() error) error {
	for nap := time.Millisecond; ; nap = min(2*nap, 50*time.Millisecond) {
		if err := call(); err == nil || !passing(err) || patience <= 0 {
			return err
		}
		time.Sleep(nap)
		patience -= nap
	}
}

func (d disk) makeDir(dir string, perm fs.FileMode) error {
	parent := filepath.Dir(dir)
	if isDir(dir) {
		// A process killed below leaves an empty directory that is not yet
		// durable. More often the parent is not ours, and may refuse a sync.
		if isEmpty(dir) {
			_ = d.SyncDir(parent)
		}
		return nil
	}
	if parent != dir {
		if err := d.makeDir(parent, parentPerm); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, perm); err != nil && !isDir(dir) {
		return classify(err)
	}
	// The right to add to a directory does not bring the right to open it.
	if err := d.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isEmpty reports whether a directory can be read and holds nothing.
func isEmpty(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// sortedNames reads all of an open directory, and closes it.
func sortedNames(dir *os.File) ([]string, error) {
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return nil, classify(err)
	}
	slices.Sort(names)
	return names, nil
}
