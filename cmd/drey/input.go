package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/dreydb/drey/internal/cli"
)

var errValueSize = errors.New("larger than 1 GiB, the limit for a value")

// readValue reads all of r, reusing buffer if it can. More than limit bytes
// are errValueSize.
func readValue(r io.Reader, buffer []byte, limit int64) ([]byte, error) {
	size := remainingBytes(r)
	if size > limit {
		return nil, errValueSize
	}
	r = io.LimitReader(r, limit+1)
	var value []byte
	var err error
	if size > 0 && size <= cli.MaxValueBytes {
		sized := bytes.NewBuffer(slices.Grow(buffer[:0], int(size)+bytes.MinRead))
		_, err = sized.ReadFrom(r)
		value = sized.Bytes()
	} else {
		value, err = io.ReadAll(r)
	}
	if int64(len(value)) > limit {
		return nil, errValueSize
	}
	return value, err
}

// remainingBytes returns how much is left of a regular file, and otherwise 0.
func remainingBytes(r io.Reader) int64 {
	file, ok := r.(*os.File)
	if !ok {
		return 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	return info.Size() - offset
}
