//go:build !(linux || freebsd)

package vfs

func spareAddressSpace() int64 { return Unlimited }
