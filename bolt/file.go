package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// A foundFile is a file that is open where a database's folder was expected.
type foundFile struct {
	*os.File
	info fs.FileInfo
	head []byte // enough of its start to tell its kind
}

// findFile opens the file at path, and leaves its offset at the start. The
// error is errChanged if there is no longer a file.
func findFile(path string, flag int) (*foundFile, error) {
	file, err := os.OpenFile(path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	found := &foundFile{File: file}
	if err := found.inspect(); err != nil {
		file.Close()
		return nil, err
	}
	return found, nil
}

func (f *foundFile) inspect() (err error) {
	f.info, err = f.Stat()
	if err != nil {
		return err
	}
	if !f.info.Mode().IsRegular() {
		return errChanged
	}
	f.head, err = io.ReadAll(io.NewSectionReader(f, 0, 32))
	return err
}

// isUnchanged reports whether the file is still at its path, and has not been
// written to since it was found.
func (f *foundFile) isUnchanged() bool {
	now, err := os.Stat(f.Name())
	return err == nil && os.SameFile(now, f.info) && now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime())
}

func (f *foundFile) isEmpty() bool { return len(f.head) == 0 }

// isCopy looks for the magic of Drey's stream, which docs/format.md gives.
func (f *foundFile) isCopy() bool { return bytes.HasPrefix(f.head, []byte("\x89DREYDMP")) }

// isBbolt looks for the magic that follows the header of bbolt's first page.
func (f *foundFile) isBbolt() bool {
	const offset, magic = 16, 0xED0CDAED
	return len(f.head) >= offset+4 &&
		(binary.LittleEndian.Uint32(f.head[offset:]) == magic || binary.BigEndian.Uint32(f.head[offset:]) == magic)
}
