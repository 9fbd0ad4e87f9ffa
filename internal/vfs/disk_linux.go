package vfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// syncData covers the size too, and skips only the timestamps.
func syncData(fd int) error { return unix.Fdatasync(fd) }

func syncAll(fd int) error { return unix.Fsync(fd) }

// startWriteback passes no WAIT flag: waiting would consume a write error
// that the next sync must report.
func startWriteback(fd int, offset, length int64) {
	_ = unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

func prefetchFile(fd int, offset, length int64) {
	_ = unix.Fadvise(fd, offset, length, unix.FADV_WILLNEED)
}

func allocate(fd int, size int64) error { return unix.Fallocate(fd, 0, 0, size) }

// isPlainMemory reports whether a file is on a tmpfs that has no quota. Allocating
// there takes as long as writing, and takes real memory.
func isPlainMemory(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil || stat.Type != unix.TMPFS_MAGIC {
		return false
	}
	// Q_GETFMT needs no privilege, and succeeds only for a kind of quota that is on.
	const getFormat, userQuota, groupQuota = 0x800004 << 8, 0, 1
	for _, kind := range [...]uintptr{userQuota, groupQuota} {
		var format uint32
		if _, _, errno := unix.Syscall6(unix.SYS_QUOTACTL_FD, uintptr(fd), getFormat|kind, 0, uintptr(unsafe.Pointer(&format)), 0, 0); errno == 0 {
			return false
		}
	}
	return true
}
