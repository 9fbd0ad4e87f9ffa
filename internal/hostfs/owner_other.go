//go:build !unix

package hostfs

import (
	"io/fs"
	"os"
)

// setOwner does nothing, since on Windows a file takes its access from its folder.
func setOwner(*os.File, fs.FileInfo) {}

func isAnotherUsers(fs.FileInfo) bool { return false }
