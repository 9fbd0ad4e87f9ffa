package blob

import (
	"cmp"
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/files"
)

// Writer appends values, none of them empty, to one file. Each value is with the
// operating system, and can be read, when its call returns. After a failure, only
// Finish, Close, Abandon and Discard may follow. It is not safe for concurrent use.
type Writer struct {
	File *File

	out        *files.Writer
	framed     bool
	pieceBytes int
	end        int64 // of the last whole value
	// These are reused from one value to the next.
	frame, partial []byte
}

// Create starts a new value file.
func Create(dir *files.Dir) (*Writer, error) {
	out, err := dir.Create(files.Values)
	if err != nil {
		return nil, err
	}
	return &Writer{
		File: NewFile(dir, out.Ref, dir.Packer.Method(), 0, false), out: out,
		framed: out.Encrypts() || dir.Packer.Compresses(), pieceBytes: cmp.Or(dir.Limits.PieceBytes, maxPieceBytes),
	}, nil
}

// Size returns the bytes of the whole values so far.
func (w *Writer) Size() int64 { return w.end }

// Append adds a value.
func (w *Writer) Append(value []byte) (Pointer, error) {
	v := w.begin()
	return v.finish(v.writePieces(value))
}

// Copy adds the value at p in from, verified, without holding it in memory.
func (w *Writer) Copy(ctx context.Context, from *File, p Pointer) (Pointer, error) {
	return w.AppendStream(func(write func([]byte) error) error {
		return from.Stream(p, func(piece []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return write(piece)
		})
	})
}

// AppendStream adds all that produce hands to write as one value, without holding it
// in memory.
func (w *Writer) AppendStream(produce func(write func([]byte) error) error) (Pointer, error) {
	v := w.begin()
	w.partial = w.partial[:0]
	err := produce(v.write)
	if err == nil {
		err = v.writePieces(w.partial)
	}
	return v.finish(err)
}

// A valueWriter is a value that is being appended.
type valueWriter struct {
	*Writer
	length int64 // of the pieces in the file
	index  indexBuilder
}

func (w *Writer) begin() valueWriter {
	return valueWriter{Writer: w, index: indexBuilder{pageBytes: w.pieceBytes / pagesPerPiece}}
}

// write takes any bytes, and keeps in partial those that do not yet fill a piece.
func (v *valueWriter) write(b []byte) error {
	if len(v.partial) > 0 {
		taken := min(len(b), v.pieceBytes-len(v.partial))
		v.partial, b = append(v.partial, b[:taken]...), b[taken:]
		if len(v.partial) < v.pieceBytes {
			return nil
		}
		if err := v.writePieces(v.partial); err != nil {
			return err
		}
	}
	whole := len(b) - len(b)%v.pieceBytes
	v.partial = append(v.partial[:0], b[whole:]...)
	return v.writePieces(b[:whole])
}

// writePieces writes whole pieces, and perhaps the short one that ends the value.
func (v *valueWriter) writePieces(b []byte) error {
	v.length += int64(len(b))
	if !v.framed {
		offset := v.out.Size()
		for piece := range slices.Chunk(b, v.pieceBytes) {
			v.index.add(v.out.Bind(xxh3.Hash(piece), offset))
			offset += int64(len(piece))
		}
		return v.out.Write(b)
	}
	for piece := range slices.Chunk(b, v.pieceBytes) {
		v.index.add(uint64(v.out.Size()))
		v.frame = appendFrame(v.frame[:0], v.out, v.File.dir.Packer, piece)
		if err := v.out.Write(v.frame); err != nil {
			return err
		}
	}
	return nil
}

// finish ends the value with its index, unless writing it has failed with err.
func (v *valueWriter) finish(err error) (Pointer, error) {
	p := Pointer{File: v.out.Ref.Number, Offset: v.end, Length: v.length, Framed: v.framed}
	switch {
	case err != nil:
	case p.Length > int64(v.pieceBytes):
		p.PieceBytes, err = int64(v.pieceBytes), v.index.writeTo(v.out)
	case !p.Framed:
		p.Checksum = v.index.first()
	}
	if err != nil {
		_ = v.out.Truncate(v.end) // only to give the space back
		return Pointer{}, err
	}
	v.end = v.out.Size()
	p.Stored = v.end - p.Offset
	return p, nil
}

// Written returns the bytes in the file, with those of a value that is being appended.
func (w *Writer) Written() int64 { return w.out.Size() }

// StartSync syncs what has been written of the file's only value, while more of it is
// appended. That then counts for the size of the file. The caller must wait for the
// outcome before any other sync, and before closing the file.
func (w *Writer) StartSync() <-chan error {
	size, done := w.out.Size(), make(chan error, 1)
	go func() {
		err := w.out.Sync()
		if err == nil {
			w.File.size.Store(size)
		}
		done <- err
	}()
	return done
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

// Abandon finishes a file that nothing points into, without syncing it.
func (w *Writer) Abandon() {
	w.out.Close()
	w.File.Finish()
}

// Discard removes a file that nothing points into.
func (w *Writer) Discard() { w.out.Discard() }
