package storetest

import (
	"fmt"
	"syscall"
	"testing"
)

// MountTmpfs returns a folder that is a file system of its own. It skips the
// test if the user may not mount one.
func MountTmpfs(t *testing.T, bytes int64) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d", bytes)); err != nil {
		t.Skipf("this user may not mount a tmpfs: %v", err)
	}
	// Detaching works even if a failed test has left files open.
	t.Cleanup(func() { Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}
