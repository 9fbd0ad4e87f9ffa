package engine

import (
	"runtime/debug"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Count returns how many keys of a span have a value. It is a read of all of them.
func (t *Txn) Count(span row.Span) (count int64, err error) {
	if t.reads != nil && !span.Empty() {
		t.reads.add(span.Clone())
	}
	err = t.withRows(span, func(rows *tree.Merged) error {
		count, err = rows.Count(t.now, t.engine.seed)
		return err
	})
	return count, err
}

// Estimate returns about how many keys of a span have a value, and their bytes.
func (t *Txn) Estimate(span row.Span) (totals table.Totals, err error) {
	err = t.withRows(span, func(rows *tree.Merged) error {
		totals, err = rows.Estimate(t.now, t.engine.seed)
		return err
	})
	return totals, err
}

// withRows lends an iterator over all that the transaction sees in a span.
func (t *Txn) withRows(span row.Span, use func(*tree.Merged) error) (err error) {
	if t.err != nil {
		return t.err
	}
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	c := t.borrowCursor()
	defer c.giveBack()
	c.Reset(t, span, 0)
	c.gatherSources()
	return t.Fail(use(&c.rows))
}
