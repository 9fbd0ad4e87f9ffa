//go:build linux || darwin || freebsd

package vfs

import "golang.org/x/sys/unix"

func (d *diskFolder) FreeBytes() (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(d.fd, &stat); err != nil {
		return 0, pathError("statfs", d.path, err)
	}
	return freeBytes(&stat), nil
}

// freeBytes multiplies as floats, since a file system with no real limit may
// claim more than an int64 holds. FreeBSD's count may be negative.
func freeBytes(stat *unix.Statfs_t) int64 {
	if stat.Blocks == 0 { // how a file system says that it has no set size
		return Unlimited
	}
	return int64(min(max(float64(stat.Bavail)*blockBytes(stat), 0), Unlimited))
}
