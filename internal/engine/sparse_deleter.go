package engine

import (
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// A sparseDeleter deletes very many spans, most of which have few rows. Those get
// tombstones, which unlike range deletes do not stay in memory and in the manifest.
// It is only for the holder of the writer lock, who sees every row that the commit
// will lie on. Its failures stick to the transaction.
type sparseDeleter struct {
	txn *Txn
	// spans wait to be read together, since a write ends a transaction's snapshot.
	spans row.Spans
	// batch is the deletes that take their place.
	batch []byte
}

// add deletes a span, at the latest in flush. Spans must come in order.
func (d *sparseDeleter) add(span row.Span) {
	const spansAtOnce = 256
	d.spans = append(d.spans, span)
	if len(d.spans) == spansAtOnce {
		d.flush()
	}
}

func (d *sparseDeleter) flush() {
	t := d.txn
	if len(d.spans) > 0 && t.err == nil {
		// An altered key may have made the index misplace rows, which reading would miss.
		// Damage must not keep anyone from deleting it.
		if t.engine.flusher.altered.Load() || fault.Guard(d.read) != nil {
			d.batch = d.batch[:0]
			for _, span := range d.spans {
				d.appendRange(span)
			}
		}
		row.Each(d.batch, func(r *row.Row) bool { return t.write(r.Kind, r.Key, r.Payload, row.Never) == nil })
	}
	d.spans, d.batch = d.spans[:0], d.batch[:0]
}

// read fills the batch with the cheaper way to delete each span. It verifies the rows,
// since their keys get a new checksum.
func (d *sparseDeleter) read() error {
	// Tombstones may weigh more than the range delete, since they leave memory.
	const maxBytes = 2 * memtable.DeleteCostBytes
	var rows tree.Merged
	all := d.txn.snapshot()
	all.Rows(&rows, row.Span{Start: d.spans[0].Start, End: d.spans[len(d.spans)-1].End}, table.Strict)
	r := rows.SeekGE(nil)
	for _, span := range d.spans {
		r = moveTo(&rows, r, span.Start)
		start, weight := len(d.batch), 0
		for ; r != nil && row.Less(r.Key, span.End); r = rows.Next() {
			weight += len(r.Key) + memtable.RowCostBytes
			// A key that is out of order may be another bucket's.
			if weight > maxBytes || row.Less(r.Key, span.Start) {
				d.batch = d.batch[:start]
				d.appendRange(span)
				break
			}
			if r.Kind != row.Tombstone {
				d.batch = row.Append(d.batch, row.Tombstone, r.Key, nil, row.Never)
			}
		}
	}
	return rows.Err()
}

// moveTo goes from r to the first row at or after key, which is often only a few steps.
func moveTo(rows *tree.Merged, r *row.Row, key []byte) *row.Row {
	const maxSteps = 16
	for steps := 0; r != nil && row.Less(r.Key, key); steps++ {
		if steps == maxSteps {
			return rows.SeekGE(key)
		}
		r = rows.Next()
	}
	return r
}

func (d *sparseDeleter) appendRange(span row.Span) {
	d.batch = row.Append(d.batch, row.RangeDelete, span.Start, span.End, row.Never)
}
