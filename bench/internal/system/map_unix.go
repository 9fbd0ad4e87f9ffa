//go:build unix

package system

import (
	"os"

	"golang.org/x/sys/unix"
)

// Map returns the bytes of a file that is not empty, for reading until release
// is called. They are the file's pages, and so no part of anonymous memory.
func Map(path string) (content []byte, release func() error, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	content, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return content, func() error { return unix.Munmap(content) }, nil
}
