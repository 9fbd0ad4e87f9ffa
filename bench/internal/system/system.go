// Package system asks the operating system about processes, files and the
// machine. What a system cannot do returns errors.ErrUnsupported.
package system

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Resident is the memory that a process has in RAM.
type Resident struct {
	Anonymous int64 // what the kernel cannot drop
	Total     int64 // with mapped files
}

// IO counts the bytes that a process has moved since it started.
type IO struct {
	// Fetched is what it caused to be read from the disk, and not from the page cache.
	Fetched int64
	// Dirtied is what it sent towards the disk, through mappings too, less what
	// it deleted in time. A small write counts as a whole unit of the page cache,
	// which can be many times what the disk receives.
	Dirtied int64
	// Passed is exactly what it gave to write calls. It leaves out writes through mappings.
	Passed int64
}

// eachFile visits the files under dir, which a store may be changing meanwhile.
func eachFile(dir string, visit func(path string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func eachOpenFile(dir string, use func(*os.File) error) error {
	return eachFile(dir, func(path string, _ fs.DirEntry) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(use(file), file.Close())
	})
}

// DiskUse returns the space that the files under dir take. Holes are free.
func DiskUse(dir string) (total int64, err error) {
	err = eachFile(dir, func(_ string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err == nil {
			total += allocated(info)
		}
		return err
	})
	return total, err
}

// Warm reads the files under dir into the page cache.
func Warm(dir string) error {
	return eachOpenFile(dir, func(file *os.File) error {
		_, err := io.Copy(io.Discard, file)
		return err
	})
}
