//go:build unix

package vfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const anonymous = unix.MAP_ANON | unix.MAP_PRIVATE

func reservePages(size int) []byte {
	pages, _ := unix.Mmap(-1, 0, size, unix.PROT_NONE, anonymous)
	return pages
}

func allowWriting(pages []byte) error  { return unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE) }
func forbidWriting(pages []byte) error { return unix.Mprotect(pages, unix.PROT_READ) }

// RevokePages frees the memory of reserved pages, and makes them fault again. If
// it cannot, they merely stay readable.
func RevokePages(pages []byte) {
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&pages[0]), uintptr(len(pages)), unix.PROT_NONE, anonymous|unix.MAP_FIXED)
}
