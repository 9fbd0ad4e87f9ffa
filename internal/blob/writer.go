package blob

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/files"
)

// Writer appends values to one file. Each value is with the operating system,
// and can be read, when its call returns. After a failure, only Finish and
// Discard may follow. It is not safe for concurrent use.
type Writer struct {
	File *File

	out    *files.Writer
	framed bool
	end    int64 // of the last whole value
	frame  []byte
}

// Create starts a new value file.
func Create(dir *files.Dir) (*Writer, error) {
	out, err := dir.Create(files.Values)
	if err != nil {
		return nil, err
	}
	framed := out.Encrypts() || dir.Packer.Compresses()
	return &Writer{File: NewFile(dir, out.Ref, dir.Packer.Method(), 0, false), out: out, framed: framed}, nil
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.end }

// Append adds a value.
func (w *Writer) Append(value []byte) (Pointer, error) {
	return w.AppendPieces(func(write func([]byte) error) error { return write(value) })
}

// Copy adds the value at p in from, verified, without holding it in memory.
func (w *Writer) Copy(from *File, p Pointer) (Pointer, error) {
	return w.AppendPieces(func(write func([]byte) error) error { return from.Stream(p, write) })
}

// AppendPieces adds the pieces that produce hands to write as one value,
// without holding it in memory.
func (w *Writer) AppendPieces(produce func(write func([]byte) error) error) (Pointer, error) {
	p := Pointer{File: w.out.Ref.Number, Offset: w.end, Framed: w.framed}
	var hash xxh3.Hasher
	err := produce(func(piece []byte) error {
		p.Length += int64(len(piece))
		if w.framed {
			return w.writeFrames(piece)
		}
		_, _ = hash.Write(piece) // never fails
		return w.out.Write(piece)
	})
	if err != nil {
		_ = w.out.Truncate(w.end) // only to give the space back
		return Pointer{}, err
	}
	if !w.framed {
		p.Checksum = w.out.Bind(hash.Sum64(), p.Offset)
	}
	w.end = w.out.Size()
	p.Stored = w.end - p.Offset
	return p, nil
}

func (w *Writer) writeFrames(piece []byte) error {
	for len(piece) > 0 {
		chunk := piece[:min(len(piece), chunkBytes)]
		piece = piece[len(chunk):]
		w.frame = append(w.frame[:0], make([]byte, frameHeaderBytes)...)
		w.frame = w.File.dir.Packer.Append(w.frame, chunk)
		w.frame = w.out.Seal(w.frame, frameHeaderBytes, w.out.Size()+frameHeaderBytes)
		binary.LittleEndian.PutUint32(w.frame, uint32(len(w.frame)-frameHeaderBytes))
		if err := w.out.Write(w.frame); err != nil {
			return err
		}
	}
	return nil
}

// Sync makes every value so far durable.
func (w *Writer) Sync() error {
	if w.File.Size() == w.end {
		return nil
	}
	if err := w.out.Sync(); err != nil {
		failure := err
		w.File.syncErr.Store(&failure)
		return err
	}
	w.File.size.Store(w.end)
	return nil
}

// Finish syncs and closes the file, which then never changes. If the sync fails,
// the file ends where it was last durable.
func (w *Writer) Finish() error {
	defer w.out.Close()
	defer w.File.Finish()
	return w.Sync()
}

// Close closes the file without syncing it.
func (w *Writer) Close() { w.out.Close() }

// Discard removes a file that nothing points into.
func (w *Writer) Discard() { w.out.Discard() }
