package wal

import (
	"encoding/binary"
	"math"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/vfs"
)

// Tail reads a segment while another process may be appending to it. It holds no file
// open between calls, and is not safe for concurrent use.
//
// What it finds, damage included, counts only if the manifest still lists the segment
// afterwards. Otherwise the file may have been reused.
type Tail struct {
	Segment Segment

	dir    *files.Dir
	reader reader
	// entries is memory for Read.
	entries []Entry
	// tornAt is the last offset at which a missing record was found to be no damage.
	tornAt int64
}

// Entry is one record. It has no rows if it is the first of its segment.
type Entry struct {
	Rows []byte
	End  int64
}

// tailBytes is how much Read takes at a time, unless one record is larger.
const tailBytes = 256 << 10

// NewTail does no I/O.
func NewTail(dir *files.Dir, segment Segment) *Tail {
	return &Tail{Segment: segment, dir: dir, reader: newReader(dir, segment), tornAt: -1}
}

// PreviousEnd returns the end of the segment before, if this one has been started.
func (t *Tail) PreviousEnd() (end int64, started bool, err error) {
	file, err := t.dir.Open(t.Segment.Name())
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	if err := t.reader.fill(file, 0, firstRecordBytes); err != nil {
		return 0, false, err
	}
	first, started := t.reader.recordAt(0)
	return first.synced, started, nil
}

// Read returns whole records from an offset on, which are valid until the next call, and
// whether it has left some for that. It looks for damage where they end if a record seems
// to begin there, and with thorough set in any case, which reads the rest of the file.
func (t *Tail) Read(offset int64, thorough bool) (entries []Entry, more bool, err error) {
	file, err := t.dir.Open(t.Segment.Name())
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	entries, more, err = t.read(file, offset)
	if err != nil || more {
		return entries, more, err
	}
	if len(entries) > 0 {
		offset = entries[len(entries)-1].End
	}
	if offset == t.tornAt || !thorough && !t.reader.beginsAt(offset) {
		return entries, false, nil
	}
	return entries, false, t.checkEnd(offset)
}

func (t *Tail) read(file vfs.File, offset int64) (entries []Entry, more bool, err error) {
	r := &t.reader
	if err := r.fill(file, offset, headerBytes); err != nil || !r.beginsAt(offset) {
		return nil, false, err
	}
	size, err := file.Size()
	if err != nil {
		return nil, false, err
	}
	firstBytes := headerBytes + int64(binary.LittleEndian.Uint32(r.data[len(r.marker):]))
	end := max(offset, min(offset+max(firstBytes, tailBytes), size))
	if err := r.fill(file, offset, end-offset); err != nil {
		return nil, false, err
	}
	entries = t.entries[:0]
	for next, ok := r.recordAt(offset); ok; next, ok = r.recordAt(offset) {
		entries, offset = append(entries, Entry{next.rows, next.end}), next.end
	}
	t.entries = entries
	return entries, len(entries) > 0 && (r.beginsAt(offset) || end < size && end-offset < headerBytes), nil
}

// checkEnd fails if the record that was not found at offset had been made durable.
func (t *Tail) checkEnd(offset int64) error {
	durable, err := t.WasDurable(offset)
	if err != nil {
		return err
	}
	if !durable {
		t.tornAt = offset
		return nil
	}
	// The writer may have written both records since the first was looked for.
	again, err := t.rest(offset)
	if err != nil {
		return err
	}
	if _, ok := again.recordAt(offset); !ok {
		return t.Missing(offset)
	}
	return nil
}

// WasDurable reports whether a later record says that the one at offset was synced.
func (t *Tail) WasDurable(offset int64) (bool, error) {
	r, err := t.rest(offset)
	return err == nil && r.wasDurable(offset), err
}

// rest reads the file from an offset to its end, into new memory.
func (t *Tail) rest(offset int64) (*reader, error) {
	r := t.reader
	r.data = nil
	return &r, r.load(t.dir, t.Segment, offset, math.MaxInt32)
}

// Missing reports that a record which was durable cannot be read.
func (t *Tail) Missing(offset int64) error { return t.reader.missing(offset) }
