package engine

import (
	"errors"
	"io"

	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/stream"
)

// WriteTo writes all that the transaction sees as a stream. A failed read sticks
// to the transaction, and a failure of the writer does not.
func (t *Txn) WriteTo(w io.Writer) (int64, error) { return t.dump(w, backup.Dump) }

// WritePadded is WriteTo for a stream of exactly size bytes, which must be enough.
func (t *Txn) WritePadded(w io.Writer, size int64) (int64, error) {
	return t.dump(w, func(rows *snapshot.Snapshot, w io.Writer) (int64, error, error) {
		return backup.DumpPadded(rows, w, size)
	})
}

func (t *Txn) dump(w io.Writer, write func(*snapshot.Snapshot, io.Writer) (int64, error, error)) (int64, error) {
	if t.err != nil {
		return 0, t.err
	}
	if t.reads != nil {
		t.reads.add(row.All)
	}
	rows := t.snapshot()
	written, readErr, writeErr := write(&rows, whileOpen{w, t, t.Generation()})
	if writeErr != nil {
		return written, writeErr // The Txn may be another transaction's by now.
	}
	return written, t.Fail(readErr)
}

// whileOpen fails a write during which the transaction has ended, and so let go of its files.
type whileOpen struct {
	to         io.Writer
	txn        *Txn
	generation uint64
}

func (w whileOpen) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	if err == nil && !w.txn.Is(w.generation) {
		err = ErrTxDone
	}
	return n, err
}

var errRestorePanicked = errors.New("drey: Restore was ended by a panic")

// Restore replaces everything with the contents of a stream. Once it has read
// the header, any failure sticks to the transaction, which holds half of it.
func (t *Txn) Restore(from io.Reader) (err error) {
	if err := t.Writable(); err != nil {
		return err
	}
	in, err := stream.NewDecoder(from)
	if err != nil {
		return err
	}
	r := restore{txn: t, in: in, path: []catalog.Bucket{catalog.Root}}
	err = errRestorePanicked
	defer func() { err = t.Fail(fault.Combine(err, r.finishValues())) }()
	return r.readAll()
}

// restore is a Restore under way.
type restore struct {
	txn *Txn
	in  *stream.Decoder
	// path is the buckets that the stream is inside, from the root down.
	path []catalog.Bucket
	// values takes the large values. The file that transactions share would
	// stay locked for as long as the reader cares to take.
	values *blob.Writer
	body   []byte
}

func (r *restore) readAll() error {
	if err := r.clear(); err != nil {
		return err
	}
	for {
		record, err := r.in.Next()
		if err != nil || record.Kind == stream.End {
			return err
		}
		if err := r.apply(record); err != nil {
			return err
		}
	}
}

// clear deletes all but the last bucket number, so that none is used twice, and the history.
// The root's keys go as Clear would have them go, for its watchers' sake.
func (r *restore) clear() error {
	rootKeys, _ := catalog.Root.Keys(nil, nil, nil)
	if err := r.txn.recordClearing(); err != nil {
		return err
	}
	r.txn.DeletedBuckets = true
	for _, span := range []row.Span{
		{Start: catalog.Span.Start, End: catalog.LastKey},
		{Start: row.Successor(catalog.LastKey), End: history.Commits.Start},
		rootKeys,
		{Start: rootKeys.End, End: row.MaxKey},
	} {
		if err := r.txn.DeleteRange(span); err != nil {
			return err
		}
	}
	return nil
}

func (r *restore) apply(record stream.Record) error {
	t, bucket := r.txn, r.path[len(r.path)-1]
	switch record.Kind {
	case stream.Sequence:
		return t.SetSequence(bucket, record.Sequence)
	case stream.Key:
		return r.put(bucket, record)
	case stream.Leave:
		r.path = r.path[:len(r.path)-1]
		return nil
	}
	child, err := t.NewBucket()
	if err != nil {
		return err
	}
	r.path = append(r.path, child)
	return t.Adopt(bucket, string(record.Name), child)
}

func (r *restore) put(bucket catalog.Bucket, record stream.Record) (err error) {
	t, kind := r.txn, row.Inline
	r.body = r.body[:0]
	switch {
	case record.Expiry <= t.now:
		return nil
	case record.ValueBytes >= int64(t.engine.config.LargeValueBytes):
		kind, err = row.Pointer, r.placeLarge(record.ValueBytes)
	default:
		err = r.in.Value(func(piece []byte) error {
			r.body = append(r.body, piece...)
			return nil
		})
	}
	if err != nil {
		return err
	}
	return t.write(kind, t.Key(bucket, record.Name), r.body, record.Expiry)
}

// placeLarge moves the next value to a value file, and puts its pointer in body.
func (r *restore) placeLarge(size int64) (err error) {
	e, w := r.txn.engine, r.txn.writeSet()
	w.putBytes += size
	if err := r.txn.admit(size); err != nil {
		return err
	}
	if size >= e.reserve.TreeConfig().ValueFileBytes { // which gets a file of its own, as in a merge
		if err := r.finishValues(); err != nil {
			return err
		}
	}
	if r.values == nil {
		r.values, err = blob.Create(e.files.Dir)
		if err != nil {
			return e.reserve.ReleaseIfFull(err)
		}
		e.files.Values.Hold(e.files.Values.Add(r.values.File), &w.holds)
	}
	pointer, err := r.values.AppendStream(r.in.Value)
	if err != nil {
		return e.reserve.ReleaseIfFull(err)
	}
	r.body, w.pointedBytes = pointer.Append(r.body), w.pointedBytes+pointer.Stored
	if r.values.Size() >= e.reserve.TreeConfig().ValueFileBytes {
		return r.finishValues()
	}
	return nil
}

// finishValues makes the value file durable, or fit to be removed.
func (r *restore) finishValues() error {
	values := r.values
	if values == nil {
		return nil
	}
	r.values = nil
	return r.txn.engine.reserve.ReleaseIfFull(values.Finish())
}
