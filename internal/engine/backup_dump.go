package engine

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	logical "github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// WriteTo writes all that the transaction sees as a stream. A failed read
// sticks to the transaction, and a failure of the writer does not.
func (t *Txn) WriteTo(w io.Writer) (int64, error) {
	if t.err != nil {
		return 0, t.err
	}
	if t.reads != nil {
		t.reads.add(row.All)
	}
	d := dump{txn: t, out: logical.NewEncoder(w)}
	readErr := d.writeAll()
	written, writeErr := d.out.Written()
	if writeErr != nil {
		return written, fmt.Errorf("drey: writing the stream: %w", writeErr)
	}
	return written, t.Fail(readErr)
}

// dump is a WriteTo under way.
type dump struct {
	txn  *Txn
	out  *logical.Encoder
	rows tree.Merged
	path []level
}

// A level is a bucket that the walk is inside, and its children that are left.
type level struct {
	left   row.Span
	prefix int // of their keys, before the name
}

func (d *dump) writeAll() (err error) {
	defer d.txn.unguard(debug.SetPanicOnFault(true), &err)
	for err = d.enter(catalog.Root); err == nil && len(d.path) > 0; {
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
		if d.path = d.path[:len(d.path)-1]; len(d.path) == 0 {
			return d.out.Finish()
		}
		return d.out.Add(logical.Record{Kind: logical.Leave})
	}
	here.left.Start = row.Successor(child.Key)
	number, err := catalog.Parse(child.Body())
	if err == nil {
		err = d.out.Add(logical.Record{Kind: logical.Enter, Name: child.Key[here.prefix:]})
	}
	if err != nil {
		return err
	}
	return d.enter(number)
}

// first starts on a span, and returns its first live row, or nil. It verifies
// afresh, since the stream's checksums would bless any damage.
func (d *dump) first(span row.Span) (*row.Row, error) {
	t := d.txn
	d.rows.Reset(span)
	if w := t.writes; w != nil {
		if d.rows.AddMemtable(w.index(), table.Lazy); w.spilled != nil {
			d.rows.AddRuns(w.spilled.Runs, table.Strict)
		}
	}
	d.rows.AddMemtable(t.view.active, table.Lazy)
	d.rows.AddMemtable(t.view.frozen, table.Lazy)
	d.rows.AddRuns(t.view.tree().Runs, table.Strict)
	return d.live(d.rows.SeekGE(nil))
}

// live goes on from r to the first live row, or nil.
func (d *dump) live(r *row.Row) (*row.Row, error) {
	for r != nil && !r.Live(d.txn.now) {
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
	n, err := catalog.ParseSequence(r.Body())
	if n == 0 {
		return err
	}
	return d.out.Add(logical.Record{Kind: logical.Sequence, Sequence: n})
}

func (d *dump) writeKey(r *row.Row, prefix int) error {
	record := logical.Record{Kind: logical.Key, Name: r.Key[prefix:], ValueBytes: len(r.Body()), Expiry: r.Expiry()}
	if !r.Kind.IsPointer() {
		return combine(d.out.Add(record), d.out.Value(r.Body()))
	}
	file, pointer, err := d.txn.engine.ledger.files.Resolve(r.Body())
	if err != nil {
		return err
	}
	record.ValueBytes = int(pointer.Length)
	if err := d.out.Add(record); err != nil {
		return err
	}
	// If the value turns out to be damaged, the stream never gets its end.
	return file.Stream(pointer, d.out.Value)
}
