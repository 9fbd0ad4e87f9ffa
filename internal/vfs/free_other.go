//go:build !(linux || darwin || freebsd || windows)

package vfs

func (*diskFolder) FreeBytes() (int64, error) { return Unlimited, nil }
