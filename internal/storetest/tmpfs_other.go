//go:build !linux

package storetest

import "testing"

// MountTmpfs skips the test, since only Linux has a tmpfs to mount.
func MountTmpfs(t *testing.T, _ int64) string {
	t.Skip("mounts a tmpfs only on Linux")
	return ""
}
