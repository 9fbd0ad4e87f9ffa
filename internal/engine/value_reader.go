package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

// valueReaders is what the readers of one transaction share. Unlike all else of a
// transaction they may be used on any goroutine, as io.ReaderAt requires. So they never
// touch the Txn, which comes here for their failure and to end them.
type valueReaders struct {
	// mu is shared by the reads under way, which the transaction's end waits for.
	mu      sync.RWMutex
	ended   bool
	failure atomic.Pointer[error] // the first
}

// valueReader is the reader of one value.
type valueReader struct {
	all  *valueReaders
	from io.ReaderAt
}

// ReadAt implements io.ReaderAt.
func (r *valueReader) ReadAt(dst []byte, position int64) (int, error) {
	r.all.mu.RLock()
	defer r.all.mu.RUnlock()
	if r.all.ended {
		return 0, ErrTxDone
	}
	n, err := r.from.ReadAt(dst, position)
	if err != nil && !errors.Is(err, io.EOF) && position >= 0 {
		failure := err
		r.all.failure.CompareAndSwap(nil, &failure)
	}
	return n, err
}

// Reader returns a reader of key's value, which is nil only if there is none.
func (t *Txn) Reader(key []byte) (_ *io.SectionReader, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	var found row.Row
	if ok, err := t.find(key, &found); !ok {
		return nil, err
	}
	from, size, err := t.openValue(&found)
	if err != nil {
		return nil, t.Fail(err)
	}
	if t.readers == nil {
		t.readers = new(valueReaders)
	}
	return io.NewSectionReader(&valueReader{t.readers, from}, 0, size), nil
}

// openValue returns a reader that touches no mapping, and so needs no guard.
func (t *Txn) openValue(r *row.Row) (from io.ReaderAt, size int64, err error) {
	if !r.Kind.IsPointer() {
		value, err := r.Value(&t.values)
		return bytes.NewReader(bytes.Clone(value)), int64(len(value)), err
	}
	file, p, err := t.engine.files.Values.Files.Resolve(r.Body())
	if err != nil {
		return nil, 0, err
	}
	return file.NewReader(p), p.Length, nil
}

// noteReaders makes a failure of the transaction's readers stick to it.
func (t *Txn) noteReaders() {
	if t.readers == nil {
		return
	}
	if failure := t.readers.failure.Load(); failure != nil {
		_ = t.Fail(*failure)
	}
}

// endReaders must come before the transaction gives up any file.
func (t *Txn) endReaders() {
	if t.readers != nil {
		t.awaitReaders()
	}
}

func (t *Txn) awaitReaders() {
	t.readers.mu.Lock()
	t.readers.ended = true
	t.readers.mu.Unlock()
	t.noteReaders()
	t.readers = nil
}

// GetCopy is Get for a caller who is to own the bytes. It makes no copy of a large value
// beside the one that it returns.
func (t *Txn) GetCopy(key []byte) (value []byte, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	var found row.Row
	if ok, err := t.find(key, &found); !ok {
		return nil, err
	}
	if !found.Kind.IsPointer() {
		value, err = t.value(&found)
		return bytes.Clone(value), err
	}
	file, p, err := t.engine.files.Values.Files.Resolve(found.Body())
	if err == nil {
		value, err = file.ReadOwn(p)
	}
	return value, t.failUnlessRefused(err)
}

// failUnlessRefused is Fail, but for a value that is too large to read whole. The user
// has been told so, and may go on to use Reader.
func (t *Txn) failUnlessRefused(err error) error {
	if err == nil || errors.Is(err, blob.ErrValueSize) {
		return err
	}
	return t.Fail(err)
}

// failAt ends a cursor that cannot give the value of a row. Nothing else would tell its
// user, so even a refusal sticks.
func (c *Cursor) failAt(r *row.Row, err error) bool {
	if errors.Is(err, blob.ErrValueSize) {
		_ = c.txn.Fail(fmt.Errorf("%w (a scan or a cursor met it at key %.64q; Keys passes over values)", err, r.Key[c.sink.Prefix:]))
	}
	return c.stop()
}

// ValueSize returns the size of the current value without reading it, or 0 off a row.
func (c *Cursor) ValueSize() int64 {
	switch {
	case c.place != onRow || !c.txn.Is(c.sink.EndsMark):
		return 0
	case c.row.Kind == row.Inline:
		return int64(len(c.row.Payload))
	}
	size, _ := c.measure()
	return size
}

func (c *Cursor) measure() (size int64, ok bool) {
	defer c.unguard(debug.SetPanicOnFault(true), &ok)
	switch body := c.row.Body(); {
	case c.row.Kind.IsPacked():
		return int64(dictionary.Size(body)), true
	case !c.row.Kind.IsPointer():
		return int64(len(body)), true
	default:
		p, err := blob.ParsePointer(body)
		return p.Length, c.txn.Fail(err) == nil || c.stop()
	}
}
