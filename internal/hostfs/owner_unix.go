//go:build unix

package hostfs

import (
	"io/fs"
	"os"
	"syscall"
)

func setOwner(file *os.File, model fs.FileInfo) {
	stat, ok := model.Sys().(*syscall.Stat_t)
	if ok && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		// A user who may not give a file away may still belong to the group.
		_ = file.Chown(-1, int(stat.Gid))
	}
}

func isAnotherUsers(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) != os.Geteuid()
}
