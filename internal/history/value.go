package history

import (
	"errors"
	"io"
	"sync"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/watch"
)

var errNoValue = errors.New("drey: Feed.Reader is only for after Next has returned ErrValueSize")

// Reader returns a reader of the value that the last call of Next found too large.
func (f *Feed) Reader() (*io.SectionReader, error) {
	f.mu.Lock()
	value := &largeValue{feed: f, event: f.tooLarge}
	f.mu.Unlock()
	var size int64
	err := value.use(func(_ *blob.Reader, length int64) error {
		size = length
		return nil
	})
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(value, 0, size), nil
}

// A largeValue reads the value of an event. It pins the store only during each read, so a
// slow consumer keeps no file, and a merge may move the value between two reads.
type largeValue struct {
	feed  *Feed
	event *Event

	mu sync.Mutex
	// reader has the piece that was read last, and serves while the value is where it was.
	reader *blob.Reader
	at     blob.Pointer
}

// ReadAt implements io.ReaderAt.
func (v *largeValue) ReadAt(dst []byte, position int64) (n int, err error) {
	err = v.use(func(reader *blob.Reader, _ int64) (err error) {
		n, err = reader.ReadAt(dst, position)
		return err
	})
	return n, err
}

func (v *largeValue) use(read func(reader *blob.Reader, length int64) error) error {
	switch {
	case v.feed.isClosed():
		return watch.ErrClosed
	case v.event == nil:
		return errNoValue
	}
	return v.feed.withValue(v.event, func(in *snapshot.Snapshot, r *row.Row) error {
		file, at, err := in.Values.Resolve(r.Body())
		if err != nil {
			return err
		}
		return read(v.readerOf(file, at), at.Length)
	})
}

func (v *largeValue) readerOf(file *blob.File, at blob.Pointer) *blob.Reader {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.reader == nil || v.at != at {
		v.reader, v.at = file.NewReader(at), at
	}
	return v.reader
}
