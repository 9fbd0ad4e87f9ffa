package hostfs

import (
	"errors"
	"io/fs"

	"github.com/dreydb/drey/internal/vfs"
)

// SyncFolder makes the names in a folder durable. As in the library, it is no
// error if the file system cannot sync folders, or if the process may add to the
// folder but not open it.
func SyncFolder(path string) error {
	if err := vfs.Disk.SyncDir(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
