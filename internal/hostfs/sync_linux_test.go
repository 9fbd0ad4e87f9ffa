package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAFolderThatCannotBeSyncedIsNoError(t *testing.T) {
	proc, err := os.Open("/proc")
	if err != nil {
		t.Skip(err)
	}
	defer proc.Close()
	if err := proc.Sync(); !errors.Is(err, syscall.EINVAL) {
		t.Skipf("syncing /proc gives %v here, and not EINVAL", err)
	}
	if err := SyncFolder("/proc"); err != nil {
		t.Error(err)
	}
}

func TestSyncingAMissingFolderFails(t *testing.T) {
	if err := SyncFolder(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
