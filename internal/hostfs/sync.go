package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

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

// SyncFile makes the bytes of the file at path durable. It is no error if the process
// may not open the file for that.
func SyncFile(path string) error {
	file, err := os.OpenFile(path, syncFlag(), 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// syncFlag asks for the least access that a sync needs.
func syncFlag() int {
	if runtime.GOOS == "windows" {
		return os.O_RDWR
	}
	return os.O_RDONLY
}
