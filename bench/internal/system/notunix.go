//go:build !unix

package system

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

func allocated(info fs.FileInfo) int64 { return info.Size() }

// CPUTime needs Unix.
func CPUTime() (time.Duration, error) { return 0, errors.ErrUnsupported }

// Map reads the whole file, since anonymous memory is not measured here anyway.
func Map(path string) (content []byte, release func() error, err error) {
	content, err = os.ReadFile(path)
	return content, func() error { return nil }, err
}
