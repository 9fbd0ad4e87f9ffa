package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/system"
)

// Stager is a store whose values may be larger than memory. PutStream may run beside Put.
type Stager interface {
	Putter
	// PutStream makes all of from the value of key, durably.
	PutStream(key []byte, from io.Reader) error
	// GetStream visits the value of key.
	GetStream(key []byte, visit func(*io.SectionReader) error) error
}

func (s *dreyStore) PutStream(key []byte, from io.Reader) error {
	staged, err := s.db.Stage(context.Background(), from)
	if err != nil {
		return err
	}
	defer staged.Discard()
	return s.db.Update(func(tx drey.Tx) error { return tx.PutStaged(key, staged) })
}

func (s *dreyStore) GetStream(key []byte, visit func(*io.SectionReader) error) error {
	return s.db.View(func(tx drey.Tx) error {
		value, err := tx.Reader(key)
		if err != nil {
			return err
		}
		return visit(value)
	})
}

// StreamBufferBytes is the size of the reads and writes of a stream.
const StreamBufferBytes = 256 << 10

// PutStream implements Stager, with a file for each key.
func (f *File) PutStream(key []byte, from io.Reader) error {
	file, err := os.Create(f.pathOf(key))
	if err != nil {
		return err
	}
	// Without its ReadFrom, the file is written through the buffer that it is given.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, from, make([]byte, StreamBufferBytes))
	return errors.Join(err, system.SyncData(file), file.Close())
}

// GetStream implements Stager.
func (f *File) GetStream(key []byte, visit func(*io.SectionReader) error) error {
	file, err := os.Open(f.pathOf(key))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return visit(io.NewSectionReader(file, 0, info.Size()))
}

func (f *File) pathOf(key []byte) string {
	return filepath.Join(filepath.Dir(f.file.Name()), string(key))
}
