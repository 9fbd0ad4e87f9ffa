//go:build unix && !linux && !darwin

package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// syncData uses fsync, since FreeBSD's fdatasync does not promise the metadata
// that is needed to find the bytes again.
func syncData(fd int) error { return syncAll(fd) }

func syncAll(fd int) error { return unix.Fsync(fd) }

// These systems have no call that starts writeback, and not all have one that
// reads ahead. Sequential reads still trigger the kernel's own readahead.
func startWriteback(int, int64, int64) {}
func prefetchFile(int, int64, int64)   {}

// allocate is missing from some of these systems, and ZFS refuses it on the rest.
func allocate(int, int64) error { return errors.ErrUnsupported }

func isPlainMemory(int) bool { return false }
