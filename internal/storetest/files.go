package storetest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/vfstest"
)

// FS returns the disk that holds the store's files.
func (s *Store) FS() vfstest.Paths {
	if s.Disk != nil {
		return vfstest.Paths{FS: s.Disk.FS}
	}
	return vfstest.Paths{FS: vfs.Disk}
}

// Paths returns the store's files whose names end in suffix. It leaves out the empty
// file that only some systems need for their locks.
func (s *Store) Paths(suffix string) (paths []string) {
	for _, name := range Need(s.FS().List(s.Dir))(s.T) {
		if strings.HasSuffix(name, suffix) && name != vfs.LockName {
			paths = append(paths, filepath.Join(s.Dir, name))
		}
	}
	return paths
}

// ReadFile returns the bytes of a file.
func (s *Store) ReadFile(path string) []byte { return Need(s.FS().ReadFile(path))(s.T) }

// FilesContain reports whether any of the store's files holds text.
func (s *Store) FilesContain(text string) bool {
	return slices.ContainsFunc(s.Paths(""), func(path string) bool { return bytes.Contains(s.ReadFile(path), []byte(text)) })
}

// FlipBit changes one bit of a file, or changes it back.
func (s *Store) FlipBit(path string, offset int) {
	file := Need(s.FS().OpenWritable(path))(s.T)
	defer file.Close()
	var b [1]byte
	Need(file.ReadAt(b[:], int64(offset)))(s.T)
	b[0] ^= 1
	Need(file.WriteAt(b[:], int64(offset)))(s.T)
}

// Spoil flips a bit in the closed store's copy of some bytes, and returns the
// name of their file.
func (s *Store) Spoil(stored []byte) string {
	s.T.Helper()
	Must(s.T, s.Close())
	s.Damaged = true
	for _, path := range s.Paths("") {
		if offset := bytes.Index(s.ReadFile(path), stored); offset >= 0 {
			s.FlipBit(path, offset)
			return filepath.Base(path)
		}
	}
	s.T.Fatalf("no file holds %.20x", stored)
	return ""
}

// DiskBytes measures the files, without asking the store.
func (s *Store) DiskBytes() int64 { return s.FileBytes("") }

// FileBytes measures the files whose names end in suffix.
func (s *Store) FileBytes(suffix string) (total int64) {
	for _, path := range s.Paths(suffix) {
		file, err := s.FS().Open(path)
		if !errors.Is(err, os.ErrNotExist) { // background work may have removed it
			Must(s.T, err)
			total += Need(file.Size())(s.T)
			Must(s.T, file.Close())
		}
	}
	return total
}

// TakeAllSpace writes a file beside the store, as another program would.
func (s *Store) TakeAllSpace() (path string) {
	path = filepath.Join(filepath.Dir(s.Dir), "foreign")
	file := Need(s.FS().Create(path))(s.T)
	defer file.Close()
	for piece, size := make([]byte, 64<<10), int64(0); ; size += int64(len(piece)) {
		if _, err := file.WriteAt(piece, size); err != nil {
			WantError(s.T, err, vfs.ErrNoSpace)
			return path
		}
	}
}

// Fingerprint describes every file under dir, with its time and content.
func Fingerprint(t *testing.T, dir string) map[string]string {
	t.Helper()
	prints := map[string]string{}
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		Must(t, err)
		if prints[path] = "folder"; !entry.IsDir() {
			prints[path] = fmt.Sprintf("%v %x", Need(os.Stat(path))(t).ModTime(), sha256.Sum256(Need(os.ReadFile(path))(t)))
		}
		return nil
	}))
	return prints
}

// RemoveLock removes the empty file by which a writer locks a folder on every system but
// Linux. A writer makes it even if it goes on to change nothing.
func RemoveLock(dir string) {
	if runtime.GOOS != "linux" {
		_ = os.Remove(filepath.Join(dir, vfs.LockName))
	}
}

// WantUntouched wants dir to have the Fingerprint that it had before.
func WantUntouched(t *testing.T, dir string, before map[string]string) {
	t.Helper()
	if after := Fingerprint(t, dir); !maps.Equal(before, after) {
		t.Fatalf("the folder changed from\n%v\nto\n%v", before, after)
	}
}
