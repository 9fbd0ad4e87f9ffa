package keyset

import (
	"bufio"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// A spool is a temporary file of entries, which is written and then read once. It is
// encrypted under a key that is never stored, since the store may be encrypted too.
type spool struct {
	file    *os.File // nil once it is closed
	named   bool     // it is still in its folder
	block   cipher.Block
	out     *bufio.Writer
	entries int64
}

const (
	spoolBufferBytes = 16 << 10
	// An entry is its digest, its line, the size of its key, and the key.
	lineAt, sizeAt, headBytes = 16, 24, 28
)

func newSpool(dir string) (*spool, error) {
	var key [32]byte
	rand.Read(key[:])
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "import-keys-*.tmp")
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, not even a kill leaves it behind.
	s := &spool{file: file, named: os.Remove(file.Name()) != nil, block: block}
	s.out = bufio.NewWriterSize(cipher.StreamWriter{S: s.stream(), W: file}, spoolBufferBytes)
	return s, nil
}

func (s *spool) stream() cipher.Stream { return cipher.NewCTR(s.block, make([]byte, aes.BlockSize)) }

func (s *spool) write(e entry) error {
	data := append(s.out.AvailableBuffer(), e.digest[:]...)
	data = binary.LittleEndian.AppendUint64(data, uint64(e.line))
	data = binary.LittleEndian.AppendUint32(data, uint32(len(e.key)))
	s.entries++
	_, err := s.out.Write(append(data, e.key...))
	return err
}

// drain gives use each entry, whose key lasts for that call, and closes the spool.
func (s *spool) drain(ctx context.Context, use func(entry) error) error {
	defer s.close()
	if err := s.out.Flush(); err != nil {
		return fmt.Errorf("cannot keep the list of keys: %w", err)
	}
	const all = 1<<63 - 1
	in := bufio.NewReaderSize(cipher.StreamReader{S: s.stream(), R: io.NewSectionReader(s.file, 0, all)}, spoolBufferBytes)
	var head [headBytes]byte
	var key []byte
	for range s.entries {
		_, err := io.ReadFull(in, head[:])
		if err == nil {
			size := int(binary.LittleEndian.Uint32(head[sizeAt:]))
			key = slices.Grow(key[:0], size)[:size]
			_, err = io.ReadFull(in, key)
		}
		if err != nil {
			return fmt.Errorf("cannot read back the list of keys: %w", err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(entry{digest(head[:]), int64(binary.LittleEndian.Uint64(head[lineAt:])), key}); err != nil {
			return err
		}
	}
	return nil
}

// close ignores failures, since nothing in the file is wanted.
func (s *spool) close() {
	if s.file == nil {
		return
	}
	s.file.Close()
	if s.named {
		os.Remove(s.file.Name())
	}
	s.file = nil
}
