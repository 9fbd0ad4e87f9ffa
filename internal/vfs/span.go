package vfs

import (
	"io"
	"io/fs"
)

func checkMapSize(size, fileSize int64) error {
	switch {
	case size < 0:
		return fs.ErrInvalid
	case size > fileSize:
		return io.ErrUnexpectedEOF
	}
	return nil
}

// clampSpan returns the part of a span that lies within size bytes.
func clampSpan(offset, length, size int64) (start, end int64) {
	if length <= 0 || offset >= size {
		return 0, 0
	}
	if offset < 0 {
		return 0, max(0, min(offset+length, size))
	}
	return offset, offset + min(length, size-offset)
}
