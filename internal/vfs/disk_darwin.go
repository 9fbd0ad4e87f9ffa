package vfs

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func syncData(fd int) error { return syncAll(fd) }

// syncAll uses F_FULLFSYNC, since fsync leaves the bytes in the drive's cache.
// It settles for fsync only where the file system lacks the call: after a real
// failure, a second sync could succeed without the lost bytes.
func syncAll(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL) {
		return unix.Fsync(fd)
	}
	return err
}

// startWriteback has no counterpart on macOS.
func startWriteback(int, int64, int64) {}

func prefetchFile(fd int, offset, length int64) {
	advice := &unix.Radvisory_t{Offset: offset, Count: int32(length)}
	var pinner runtime.Pinner // the address travels as an integer
	pinner.Pin(advice)
	defer pinner.Unpin()
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_RDADVISE, int(uintptr(unsafe.Pointer(advice))))
}

func allocate(fd int, size int64) error {
	request := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size}
	return unix.FcntlFstore(uintptr(fd), unix.F_PREALLOCATE, &request)
}

func isPlainMemory(int) bool { return false }
