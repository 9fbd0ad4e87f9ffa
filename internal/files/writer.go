package files

import (
	"cmp"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// The kernel caches an aligned write of this size in one huge page, which is
// quicker to read through a mapping.
const hugePageBytes = 2 << 20

// writebackBytes returns how much may pile up before the disk is told to start
// on it, so that the sync at the end finds little left to do. A commit is
// waiting for a value file. A short log may be flushed to a table and never
// need the disk.
func writebackBytes(kind Kind) int64 {
	switch kind {
	case Table:
		return hugePageBytes
	case Log:
		return 8 << 20
	}
	return 512 << 10
}

// Writer writes a file from front to back, with no buffer. Sync may run beside
// Write; nothing else is safe for concurrent use.
type Writer struct {
	seal.Sealer
	Ref  Ref
	Name string

	dir     *Dir
	file    vfs.File
	stride  int64 // of write-back
	size    int64
	started int64 // write-back has been asked for up to here

	syncErr error // why a sync has failed
}

// Create starts a new file.
func (d *Dir) Create(kind Kind) (*Writer, error) {
	if err := d.Stopped(); err != nil {
		return nil, err
	}
	ref := Ref{Number: d.LastNumber.Add(1), ID: seal.NewID()}
	name := ref.Name(kind)
	file, err := d.Folder.Create(name, ManifestName)
	if err != nil {
		return nil, err
	}
	return &Writer{Sealer: seal.New(d.Key, ref.ID), Ref: ref, Name: name, dir: d, file: file, stride: writebackBytes(kind)}, nil
}

// Rewind starts again at the front of the file, under a new identity.
func (w *Writer) Rewind(id seal.ID) {
	w.Sealer, w.size, w.started = seal.New(w.dir.Key, id), 0, 0
}

// Size returns where the next Write goes.
func (w *Writer) Size() int64 { return w.size }

// Write appends b. After a failure the file may hold part of b, and must not
// be written again: that would seal one offset twice.
func (w *Writer) Write(b []byte) error {
	for len(b) > 0 {
		piece := b[:min(int64(len(b)), w.started+w.stride-w.size)]
		if w.size%hugePageBytes == 0 && len(b) >= hugePageBytes {
			piece = b[:max(len(piece), hugePageBytes)]
		}
		if err := w.WriteAhead(piece, w.size); err != nil {
			return err
		}
		w.size += int64(len(piece))
		b = b[len(piece):]
		if w.size >= w.started+w.stride {
			w.StartWriteback()
		}
	}
	return nil
}

// WriteAhead writes b at offset without changing Size.
func (w *Writer) WriteAhead(b []byte, offset int64) error {
	n, err := w.file.WriteAt(b, offset)
	w.dir.BytesWritten.Add(int64(n))
	return err
}

// StartWriteback tells the disk to start on all that is left.
func (w *Writer) StartWriteback() {
	if w.size > w.started {
		w.file.StartWriteback(w.started, w.size-w.started)
		w.started = w.size - w.size%w.stride
	}
}

// Truncate gives back the space past size. No Write may follow.
func (w *Writer) Truncate(size int64) error { return w.file.Truncate(size) }

// Shorten is Truncate for a file that is not sealed, where Write then goes on from size.
func (w *Writer) Shorten(size int64) error {
	w.size, w.started = size, min(w.started, size-size%w.stride)
	return w.Truncate(size)
}

// Allocate takes space for an empty file without writing it. Only Discard may follow.
func (w *Writer) Allocate(size int64) error { return w.file.Allocate(size) }

// Sync makes all that was written durable. Once it has failed it always does.
func (w *Writer) Sync() error {
	if err := cmp.Or(w.syncErr, w.dir.Stopped()); err != nil {
		return err
	}
	w.syncErr = w.dir.SyncFailed(w.file.Sync())
	return w.syncErr
}

// Close closes the file. Whether its bytes are safe is for Sync to say.
func (w *Writer) Close() { _ = w.file.Close() }

// Discard closes and removes a file that no manifest names.
func (w *Writer) Discard() {
	w.Close()
	_ = w.dir.Discard(w.Name)
}
