package vfs

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// spareAddressSpace returns how much more RLIMIT_AS lets the process map, or
// Unlimited. If there is a limit and its use cannot be read, that is nothing.
func spareAddressSpace() int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil || limit.Cur >= Unlimited {
		return Unlimited
	}
	statm, err := os.ReadFile("/proc/self/statm")
	var pages int64
	if err == nil {
		_, err = fmt.Sscan(string(statm), &pages)
	}
	if err != nil {
		return 0
	}
	return int64(limit.Cur) - pages*pageBytes
}
