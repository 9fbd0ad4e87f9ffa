package hostfs

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs"
)

// CheckOnlyStore fails if the folder at path holds anything but a store's files and
// those that systems leave everywhere. The store need not be whole.
func CheckOnlyStore(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || name != manifest.Name && !files.IsOwn(name) && !files.IsLitter(name) {
			return fmt.Errorf("%s holds %q, which is no part of a database: %w", path, name, syscall.ENOTEMPTY)
		}
	}
	return nil
}

// IsLocked reports whether path is a store that is open, or may be. A follower
// does not count.
func IsLocked(path string) bool {
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		return false
	}
	folder, err := vfs.Disk.OpenFolder(path)
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer folder.Close()
	return folder.Lock(false) != nil
}
