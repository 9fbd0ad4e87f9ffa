// Package wal is the log: the commits that are not yet in a table, one record
// each, in segments that are reused.
//
//	record: marker u32 | size u32 | sealed(synced u32 | rows)
//
// The marker comes from the segment's identity, and lets a reader find records
// beyond a bad one. Synced is how much of the segment was durable when the
// record was made: a bad record below any such claim is damage, and one above
// them all is a write that a crash tore.
//
// A segment's first record has no rows. Its synced field is instead the exact
// end of the segment before it, which was made durable first.
package wal

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
)

const (
	headerBytes = 8
	syncedBytes = 4

	// Syncing a write over bytes that exist changes no metadata, so it is one
	// trip to the disk and not two. Zeros are written ahead for that, in small
	// pieces, or the kernel would cache, and so sync, the file in large ones.
	minZerosBytes = 4 << 10
	maxZerosBytes = 64 << 10
	// A record larger than this gains little from zeros or from waiting for company.
	smallRecordBytes = 16 << 10
	// One this small gains from zeros even unsynced: the kernel extends a file
	// by many pages at once for less than by one at a time.
	tinyRecordBytes = 2 << 10
)

var zeros [maxZerosBytes]byte

// Segment names one use of a log file.
type Segment struct {
	File files.Ref
	Use  seal.ID // new each time that the file is reused
}

// Name returns the file's name.
func (s Segment) Name() string { return s.File.Name(files.Log) }

func (s Segment) marker() uint32 { return binary.LittleEndian.Uint32(s.Use[4:]) | 1 }

// Writer appends to a segment. One goroutine may Append while another calls
// WriteBuffered and Sync.
type Writer struct {
	Segment Segment

	dir       *files.Dir
	synced    atomic.Int64
	fileBytes atomic.Int64

	mu      sync.Mutex // held for writes, never for a sync
	out     *files.Writer
	pending []byte // records that follow out.Size(), over bytes that exist
	end     int64  // of the last whole record
	spoiled bool
	lost    error // why records that were accepted could not be written or synced
}

// Create makes a new, empty log file.
func Create(dir *files.Dir) (*Writer, error) {
	out, err := dir.Create(files.Log)
	if err != nil {
		return nil, err
	}
	return &Writer{Segment: Segment{File: out.Ref, Use: out.Ref.ID}, dir: dir, out: out}, nil
}

// Reuse empties the segment by giving it a new identity, under which none of
// the old records is valid. The manifest must have recorded that first.
func (w *Writer) Reuse(use seal.ID) {
	w.Segment.Use = use
	w.out.Rewind(use)
	w.pending, w.end, w.spoiled = nil, 0, false
	w.synced.Store(0)
}

// Start must come before the first Append, with the end of the segment before.
func (w *Writer) Start(previousEnd int64) {
	w.pending = w.appendRecord(w.pending, previousEnd, nil)
}

// End returns the size of the records so far. It is for whoever may Append.
func (w *Writer) End() int64 { return w.end }

// Synced returns how much of the segment is durable.
func (w *Writer) Synced() int64 { return w.synced.Load() }

// FileBytes returns the size of the file.
func (w *Writer) FileBytes() int64 { return w.fileBytes.Load() }

// Spoiled reports whether an Append has failed, after which the segment takes
// no more: another record in the same place would seal that offset twice.
func (w *Writer) Spoiled() bool { return w.spoiled }

// Reusable reports whether the file is fit for another segment. It is not once
// records have failed to reach the disk.
func (w *Writer) Reusable() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lost == nil
}

// Append adds a commit. If syncSoon is set, a small one waits in memory for
// Flush; any other is with the operating system when Append returns. Either
// way a full disk shows now. After a failure the commit is not in the log.
func (w *Writer) Append(rows []byte, syncSoon bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost != nil {
		return w.lost
	}
	accepted := len(w.pending)
	w.pending = w.appendRecord(w.pending, w.synced.Load(), rows)
	end := w.out.Size() + int64(len(w.pending))

	var err error
	waits := syncSoon && len(rows) <= smallRecordBytes
	if waits || len(rows) <= tinyRecordBytes {
		err = w.reserve(end)
	}
	if !waits && err == nil {
		err = w.writeLast(accepted)
	}
	if err != nil {
		w.pending, w.spoiled = w.pending[:min(accepted, len(w.pending))], true
		return err
	}
	w.end = end
	return nil
}

func (w *Writer) appendRecord(dst []byte, synced int64, rows []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, w.Segment.marker())
	dst = binary.LittleEndian.AppendUint32(dst, uint32(syncedBytes+len(rows)+w.out.Overhead()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(synced))
	return w.out.Seal(append(dst, rows...), start+headerBytes, w.out.Size()+int64(start))
}

// reserve makes the file at least end bytes long.
func (w *Writer) reserve(end int64) error {
	for size := w.fileBytes.Load(); size < end; {
		piece := min(max(size, minZerosBytes), maxZerosBytes)
		piece -= (size + piece) % minZerosBytes
		if err := w.out.WriteAhead(zeros[:piece], size); err != nil {
			return err
		}
		size += piece
		w.fileBytes.Store(size)
	}
	return nil
}

// writeLast writes the pending records, of which the last starts at the given
// place. Only that one may fail harmlessly, so the others go first.
func (w *Writer) writeLast(last int) error {
	if w.end > w.out.Size() {
		if err := w.writeAccepted(last); err != nil {
			return err
		}
	}
	err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	w.fileBytes.Store(max(w.fileBytes.Load(), w.out.Size()))
	return err
}

func (w *Writer) writeAccepted(size int) error {
	w.lost = w.dir.SyncFailed(w.out.Write(w.pending[:size]))
	w.pending = append(w.pending[:0], w.pending[size:]...)
	return w.lost
}

// WriteBuffered hands every record to the operating system, and returns their end.
func (w *Writer) WriteBuffered() (end int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost == nil && w.end > w.out.Size() {
		return w.end, w.writeAccepted(len(w.pending))
	}
	return w.end, w.lost
}

// StartWriteback tells the disk to start on what was flushed.
func (w *Writer) StartWriteback() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out.StartWriteback()
}

// Sync makes the segment durable up to an end that Flush returned.
func (w *Writer) Sync(end int64) error {
	if end == w.synced.Load() {
		return nil
	}
	if err := w.out.Sync(); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lost = err
		return err
	}
	w.synced.Store(end)
	return nil
}

// Close closes the file without syncing it.
func (w *Writer) Close() { w.out.Close() }
