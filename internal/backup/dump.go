package backup

import (
	"fmt"
	"io"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Dump writes all of a snapshot as a stream. It tells a failure to read the store
// from a failure of w, which says nothing of the store.
func Dump(from *snapshot.Snapshot, w io.Writer) (written int64, readErr, writeErr error) {
	return dumpWith(from, func(version stream.Version) *stream.Encoder { return stream.NewEncoder(w, version) })
}

// DumpPadded is Dump for a stream of exactly size bytes, which must be enough.
func DumpPadded(from *snapshot.Snapshot, w io.Writer, size int64) (written int64, readErr, writeErr error) {
	return dumpWith(from, func(version stream.Version) *stream.Encoder { return stream.NewPaddedEncoder(w, version, size) })
}

// dumpWith reads nothing more once a write has failed, since the writer may have ended the snapshot.
func dumpWith(from *snapshot.Snapshot, start func(stream.Version) *stream.Encoder) (written int64, readErr, writeErr error) {
	var version stream.Version
	readErr = fault.Guard(func() (err error) {
		if err := from.VerifyMemory(); err != nil {
			return err
		}
		version, err = streamVersion(from)
		return err
	})
	if readErr != nil {
		return 0, readErr, nil
	}
	d := dump{from: from, out: start(version)}
	if _, err := d.out.Written(); err == nil {
		readErr = fault.Guard(d.writeAll)
	}
	written, writeErr = d.out.Written()
	if writeErr != nil {
		return written, nil, fmt.Errorf("drey: writing the stream: %w", writeErr)
	}
	return written, readErr, nil
}

// dump is a Dump under way.
type dump struct {
	from   *snapshot.Snapshot
	out    *stream.Encoder
	rows   tree.Merged
	values row.Arena
	path   []level
}

// A level is a bucket that the walk is inside, and its children that are left.
type level struct {
	left   row.Span
	prefix int // of their keys, before the name
}

func (d *dump) writeAll() error {
	err := d.enter(catalog.Root)
	for err == nil && len(d.path) > 0 {
		err = d.step()
	}
	return err
}

// step enters the innermost bucket's next child, or else leaves that bucket.
func (d *dump) step() error {
	here := &d.path[len(d.path)-1]
	child, err := d.first(here.left)
	if err != nil {
		return err
	}
	if child == nil {
		d.path = d.path[:len(d.path)-1]
		if len(d.path) == 0 {
			return d.out.Finish()
		}
		return d.out.Add(stream.Record{Kind: stream.Leave})
	}
	here.left.Start = row.Successor(child.Key)
	stored, err := d.from.Value(child)
	if err != nil {
		return err
	}
	number, err := catalog.Parse(stored)
	if err == nil {
		err = d.out.Add(stream.Record{Kind: stream.Enter, Name: child.Key[here.prefix:]})
	}
	if err != nil {
		return err
	}
	return d.enter(number)
}

// first starts on a span, and returns its first live row, or nil. It verifies
// afresh, since the stream's checksums would bless any damage.
func (d *dump) first(span row.Span) (*row.Row, error) {
	d.from.Rows(&d.rows, span, table.Strict)
	return d.live(d.rows.SeekGE(nil))
}

// live goes on from r to the first live row, or nil.
func (d *dump) live(r *row.Row) (*row.Row, error) {
	for r != nil && !r.Live(d.from.Now) {
		r = d.rows.Next()
	}
	return r, d.rows.Err()
}

// enter writes a bucket's sequence and keys, and leaves its children to step.
func (d *dump) enter(bucket catalog.Bucket) error {
	children := bucket.Children()
	d.path = append(d.path, level{children, len(children.Start)})
	if err := d.writeSequence(bucket); err != nil {
		return err
	}
	r, err := d.first(bucket.Whole())
	for ; r != nil && err == nil; r, err = d.live(d.rows.Next()) {
		if err := d.writeKey(r, bucket.Size()); err != nil {
			return err
		}
	}
	return err
}

func (d *dump) writeSequence(bucket catalog.Bucket) error {
	r, err := d.first(row.Point(bucket.SequenceKey()))
	if r == nil || err != nil {
		return err
	}
	stored, err := d.from.Value(r)
	if err != nil {
		return err
	}
	n, err := catalog.ParseSequence(stored)
	if n == 0 {
		return err
	}
	return d.out.Add(stream.Record{Kind: stream.Sequence, Sequence: n})
}

func (d *dump) writeKey(r *row.Row, prefix int) error {
	record := stream.Record{Kind: stream.Key, Name: r.Key[prefix:], Expiry: r.Expiry()}
	if !r.Kind.IsPointer() {
		d.values.Recycle()
		value, err := r.Value(&d.values)
		if err != nil {
			return err
		}
		record.ValueBytes = int64(len(value))
		return fault.Combine(d.out.Add(record), d.out.Value(value))
	}
	file, pointer, err := d.from.Values.Resolve(r.Body())
	if err != nil {
		return err
	}
	record.ValueBytes = pointer.Length
	if err := d.out.Add(record); err != nil {
		return err
	}
	// If the value turns out to be damaged, the stream never gets its end.
	return file.Stream(pointer, d.out.Value)
}
