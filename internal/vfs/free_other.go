//go:build !(linux || darwin || freebsd || windows || wasm)

package vfs

func (*diskFolder) FreeBytes() (int64, error) { return Unlimited, nil }
