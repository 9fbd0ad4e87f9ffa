package vfs

import "os"

var pageBytes = int64(os.Getpagesize())

// Under a limit on address space, files may take a quarter of what is left to
// them, and never the last of it.
const (
	addressSpaceParts = 4
	minSpareBytes     = 256 << 20
)
