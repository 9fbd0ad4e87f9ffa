package vfs

import "golang.org/x/sys/unix"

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
