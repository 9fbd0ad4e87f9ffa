package vfs_test

import (
	"testing"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/vfstest"
)

// Linux has the calls that macOS and the BSDs use, so their way is tested here too.
func TestByteLocksInALockFile(t *testing.T) {
	sandbox{t, vfstest.Paths{FS: vfs.Disk}, t.TempDir()}.sidesSeeEachOther(vfs.LockFileLocks)
	sandbox{t, vfstest.Paths{FS: vfs.Disk}, t.TempDir()}.followerComesFirst(vfs.LockFileLocks)
}
