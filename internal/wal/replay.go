package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// Replay gives the rows of each commit in the segments to apply, oldest first,
// up to the first that a crash tore. The rows are valid during the call. If
// apply returns seal.ErrCorrupt, its record counts as a bad one: torn, unless
// it is known to have been durable.
func Replay(dir *files.Dir, segments []Segment, apply func(rows []byte) error) error {
	for i, segment := range segments {
		end, known := int64(0), false
		if i+1 < len(segments) {
			next, err := read(dir, segments[i+1], firstRecordBytes)
			if err != nil {
				return err
			}
			first, ok := next.recordAt(0)
			end, known = first.synced, ok
		}
		r, err := read(dir, segment, math.MaxInt32)
		if err != nil {
			return err
		}
		if known {
			err = r.replayExactly(end, apply)
		} else {
			err = r.replayToTear(apply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReplayUpTo is Replay for one segment, whose records must be intact up to end.
func ReplayUpTo(dir *files.Dir, segment Segment, end int64, apply func(rows []byte) error) error {
	r, err := read(dir, segment, end)
	if err != nil {
		return err
	}
	return r.replayExactly(end, apply)
}

// firstRecordBytes is at least the size of a record with no rows.
const firstRecordBytes = 64

type reader struct {
	seal.Sealer
	path   string
	marker []byte
	// data is the file from the offset start on.
	start int64
	data  []byte
}

type record struct {
	synced int64
	rows   []byte
	end    int64
}

func read(dir *files.Dir, segment Segment, limit int64) (*reader, error) {
	r := newReader(dir, segment)
	return &r, r.load(dir, segment, 0, limit)
}

func newReader(dir *files.Dir, segment Segment) reader {
	marker := binary.LittleEndian.AppendUint32(nil, segment.marker())
	return reader{Sealer: seal.New(dir.Key, segment.Use), path: dir.Join(segment.Name()), marker: marker}
}

// load reads the segment from an offset, up to limit bytes of it.
func (r *reader) load(dir *files.Dir, segment Segment, offset, limit int64) error {
	file, err := dir.Open(segment.Name())
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	return r.fill(file, offset, max(0, min(size-offset, limit)))
}

// fill reads a span of the file, or as much of it as there is, over what the reader had.
func (r *reader) fill(file vfs.File, offset, size int64) error {
	if int64(cap(r.data)) < size || cap(r.data) > tailBytes {
		r.data = make([]byte, size, max(size, min(2*size, tailBytes)))
	}
	n, err := file.ReadAt(r.data[:size], offset)
	r.start, r.data = offset, r.data[:n]
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// beginsAt reports whether the reader has a record's header at an offset.
func (r *reader) beginsAt(offset int64) bool {
	rest := r.data[offset-r.start:]
	return len(rest) >= headerBytes && bytes.HasPrefix(rest, r.marker)
}

func (r *reader) recordAt(offset int64) (record, bool) {
	if !r.beginsAt(offset) {
		return record{}, false
	}
	rest := r.data[offset-r.start:]
	size := headerBytes + int64(binary.LittleEndian.Uint32(rest[len(r.marker):]))
	if size > int64(len(rest)) {
		return record{}, false
	}
	body, ok := r.Open(rest[headerBytes:size], offset)
	if !ok || len(body) < syncedBytes {
		return record{}, false
	}
	rows, ok := unfold(body[syncedBytes:])
	if !ok {
		return record{}, false
	}
	return record{synced: int64(binary.LittleEndian.Uint32(body)), rows: rows, end: offset + size}, true
}

// replay applies records until end, or until a bad one. It returns where it
// stopped, with an error unless that was at end.
func (r *reader) replay(end int64, apply func(rows []byte) error) (int64, error) {
	offset := int64(0)
	for offset < end {
		next, ok := r.recordAt(offset)
		if !ok {
			return offset, r.missing(offset)
		}
		if len(next.rows) > 0 {
			if err := apply(next.rows); err != nil {
				return offset, err
			}
		}
		offset = next.end
	}
	return offset, nil
}

func (r *reader) missing(offset int64) error {
	return seal.Corruptf(r.path, "the commit at offset %d was durable, and is missing or fails its checksum", offset)
}

func (r *reader) replayExactly(end int64, apply func(rows []byte) error) error {
	_, err := r.replay(end, apply)
	return err
}

func (r *reader) replayToTear(apply func(rows []byte) error) error {
	bad, err := r.replay(math.MaxInt64, apply)
	if errors.Is(err, seal.ErrCorrupt) && !r.wasDurable(bad) {
		return nil
	}
	return err
}

// wasDurable reports whether a later record says that the one at bad was synced.
func (r *reader) wasDurable(bad int64) bool {
	for offset := bad + 1; offset < r.start+int64(len(r.data)); {
		skip := bytes.Index(r.data[offset-r.start:], r.marker)
		if skip < 0 {
			break
		}
		offset += int64(skip)
		later, ok := r.recordAt(offset)
		if ok && later.synced > bad {
			return true
		}
		offset = max(offset+1, later.end)
	}
	return false
}
