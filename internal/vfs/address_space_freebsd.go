package vfs

import "golang.org/x/sys/unix"

// spareAddressSpace returns Unlimited, or nothing under RLIMIT_AS, since how
// much of that is used cannot be asked cheaply.
func spareAddressSpace() int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil || limit.Cur >= Unlimited {
		return Unlimited
	}
	return 0
}
