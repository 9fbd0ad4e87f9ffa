package table

import "github.com/dreydb/drey/internal/files"

// unitWriter seals the units of one file after another. It writes a file in whole,
// aligned buffers, which lets the kernel cache it in large pages.
type unitWriter struct {
	bufferBytes int
	disk        output

	file    *files.Writer // nil between tables
	written int64         // given to disk
	buf     []byte        // goes to disk next
}

func (w *unitWriter) offset() int64 { return w.written + int64(len(w.buf)) }

// begin returns what to append a unit to, for end.
func (w *unitWriter) begin() []byte {
	// Once a table proves large, grow in one step, and leave no garbage on the way.
	if len(w.buf) > w.bufferBytes/32 || w.written > 0 {
		w.buf = withCapacity(w.buf, w.bufferBytes+4*MaxBlockBytes)
	}
	return w.buf
}

// end seals the unit that was appended to the result of begin.
func (w *unitWriter) end(buf []byte) {
	w.buf = w.file.Seal(buf, len(w.buf), w.offset())
	if len(w.buf) >= w.bufferBytes {
		w.send(len(w.buf) - len(w.buf)%w.bufferBytes)
	}
}

// write adds a unit, with zeros after its content if it is to take so many bytes.
func (w *unitWriter) write(content []byte, bytes int) {
	w.end(append(append(w.begin(), content...), make([]byte, max(bytes-len(content)-w.file.Overhead(), 0))...))
}

// pad adds zeros up to a multiple of a power of two.
func (w *unitWriter) pad(multiple int64) {
	w.buf = append(w.buf, make([]byte, -w.offset()&(multiple-1))...)
}

func (w *unitWriter) send(size int) {
	w.buf, w.written = w.disk.write(w.file, w.buf, size), w.written+int64(size)
}

// finish ends the file, and starts its sync.
func (w *unitWriter) finish() error {
	w.send(len(w.buf))
	if err := w.disk.finish(w.file); err != nil {
		return err
	}
	w.file, w.written = nil, 0
	return nil
}

func (w *unitWriter) discard() {
	_ = w.disk.drain() // nothing relies on tables that were never synced
	if w.file != nil {
		w.file.Discard()
		w.file = nil
	}
}

// withCapacity returns s with room for so many elements in all. Unlike
// slices.Grow it leaves fresh memory untouched, so only what is used is paid for.
func withCapacity[T any](s []T, capacity int) []T {
	if cap(s) >= capacity {
		return s
	}
	return append(make([]T, 0, capacity), s...)
}
