package vfs

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func addressOf(pages []byte) uintptr { return uintptr(unsafe.Pointer(&pages[0])) }

func reservePages(size int) []byte {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}

func allowWriting(pages []byte) error {
	if _, err := windows.VirtualAlloc(addressOf(pages), uintptr(len(pages)), windows.MEM_COMMIT, windows.PAGE_READWRITE); err != nil {
		return err
	}
	return protect(pages, windows.PAGE_READWRITE) // some of them were committed before
}

func forbidWriting(pages []byte) error { return protect(pages, windows.PAGE_READONLY) }

func protect(pages []byte, access uint32) error {
	var old uint32
	return windows.VirtualProtect(addressOf(pages), uintptr(len(pages)), access, &old)
}

// RevokePages frees the memory of reserved pages, and makes them fault again. If
// it cannot, they merely stay readable.
func RevokePages(pages []byte) {
	_ = windows.VirtualFree(addressOf(pages), uintptr(len(pages)), windows.MEM_DECOMMIT)
}
