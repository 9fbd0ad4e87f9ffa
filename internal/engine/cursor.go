package engine

import (
	"runtime/debug"
	"time"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Cursor walks the live rows of a span, in a transaction's view and its own
// writes. The zero value has no rows.
//
// The merging iterator beneath it goes one way, over sources fixed at its seek.
// To turn around, or to see a write, the cursor seeks again from its key.
type Cursor struct {
	txn *Txn
	// sink marks the transaction's generation, and how many of its edits the cursor has
	// allowed for. The rest of it is for a Scan.
	sink table.Sink

	// row is the current one, in the memory of rows or else in kept.
	row  *row.Row
	kept row.Row
	// rest is rows ahead that Next may take by itself, and taken is how many it has.
	// See tree.Merged.Rest.
	rest  []row.Row
	taken int

	place    place
	backward bool
	// current is set while rows has every write of the transaction.
	current bool
	// lookedUp is set while row is from lookUp, and not from rows.
	lookedUp bool
	span     row.Span
	buf      []byte
	rows     tree.Merged
	// runs is how many of the sources are runs of the store.
	runs int
	// reach is the key up to which they are complete, or nil until that is asked.
	reach []byte
}

type place uint8

const (
	unplaced place = iota
	onRow
	beforeFirst
	afterLast
)

// Reset puts the cursor on a span whose keys share a prefix of the given size.
func (c *Cursor) Reset(t *Txn, span row.Span, prefix int) {
	buf := append(append(c.buf[:0], span.Start...), span.End...)
	c.txn, c.buf, c.row, c.rest, c.taken, c.place = t, buf, nil, nil, 0, unplaced
	c.current, c.lookedUp = false, false
	c.sink = table.Sink{Prefix: prefix, Ends: &t.generation, EndsMark: t.Generation(), Edits: &t.edits.count}
	c.span = row.Span{Start: buf[:len(span.Start)], End: buf[len(span.Start):]}
}

// First moves to the first row.
func (c *Cursor) First() bool { return c.move(seekForward, c.span.Start) }

// Last moves to the last row.
func (c *Cursor) Last() bool { return c.move(seekBackward, c.span.End) }

// Seek moves to the first row at or after a key, given without its prefix.
func (c *Cursor) Seek(key []byte) bool {
	if !c.txn.Is(c.sink.EndsMark) {
		return c.stop()
	}
	c.txn.key = append(append(c.txn.key[:0], c.span.Start[:c.sink.Prefix]...), key...)
	return c.move(seekForward, c.txn.key)
}

// Next moves to the following row.
func (c *Cursor) Next() bool {
	// This touches no mapped page, and so needs no guard.
	if c.taken < len(c.rest) && c.sink.Undisturbed() && c.rest[c.taken].Kind.IsLasting() {
		c.row = &c.rest[c.taken]
		c.taken++
		return true
	}
	return c.move(stepForward, nil)
}

// Prev moves to the preceding row.
func (c *Cursor) Prev() bool { return c.move(stepBackward, nil) }

// Key returns the current key without its prefix, or nil.
func (c *Cursor) Key() []byte {
	if c.place != onRow || !c.txn.Is(c.sink.EndsMark) {
		return nil
	}
	return c.row.Key[c.sink.Prefix:]
}

// Value returns the current value, or nil.
func (c *Cursor) Value() []byte {
	if c.place != onRow || !c.txn.Is(c.sink.EndsMark) || c.row.Kind != row.Inline && !c.resolve() {
		return nil
	}
	return c.txn.Lend(c.row.Payload)
}

// resolve replaces the row's payload with its value.
func (c *Cursor) resolve() (ok bool) {
	defer c.unguard(debug.SetPanicOnFault(true), &ok)
	return c.resolveUnguarded(c.row)
}

func (c *Cursor) resolveUnguarded(r *row.Row) bool {
	value, err := c.txn.value(r)
	if err != nil {
		return c.failAt(r, err)
	}
	r.Payload, r.Kind = value, row.Inline
	return true
}

func (c *Cursor) unguard(previous bool, ok *bool) {
	debug.SetPanicOnFault(previous)
	if recovered := recover(); recovered != nil {
		_ = c.txn.Fail(fault.Error(recovered))
		*ok = c.stop()
	}
}

func (c *Cursor) stop() bool {
	c.place, c.rest = afterLast, nil
	return false
}

type motion uint8

const (
	// seekForward goes to the first row at or after a key.
	seekForward motion = iota
	// seekBackward goes to the last row before a key.
	seekBackward
	stepForward
	stepBackward
)

// move is every move but the quick one in Next.
func (c *Cursor) move(how motion, from []byte) (ok bool) {
	defer c.unguard(debug.SetPanicOnFault(true), &ok)
	if !c.moveUnguarded(how, from) {
		return false
	}
	return !c.txn.keepsRows() || c.keepRow()
}

// keepsRows reports whether a cursor must make its row its own: to lend a guarded
// key, or because a write may merge away the table that has the row's dictionary.
func (t *Txn) keepsRows() bool { return t.loans != nil || t.spills() }

func (t *Txn) spills() bool { return t.writes != nil && t.writes.spilling }

func (c *Cursor) keepRow() bool {
	c.kept, c.row, c.rest = *c.row, &c.kept, nil
	c.kept.Key = c.txn.Lend(c.kept.Key)
	return !c.kept.Kind.IsPacked() || !c.txn.spills() || c.resolveUnguarded(&c.kept)
}

func (c *Cursor) moveUnguarded(how motion, from []byte) bool {
	if !c.txn.Is(c.sink.EndsMark) || c.txn.err != nil {
		return c.stop()
	}
	if how == seekForward || how == seekBackward {
		return c.seek(how == seekBackward, from)
	}
	if c.place == onRow {
		c.txn.exactSeeks = 0
	}
	switch backward := how == stepBackward; {
	case c.place == onRow && backward == c.backward && !c.lookedUp && c.mayGoOn():
		from = c.row.Key
		c.rows.Skip(c.taken)
		return c.moveToLive(c.rows.Next(), from, true)
	case c.place == onRow && backward:
		return c.seek(true, c.row.Key)
	case c.place == onRow:
		c.txn.key = append(append(c.txn.key[:0], c.row.Key...), 0)
		return c.seek(false, c.txn.key)
	case backward && c.place != beforeFirst:
		return c.seek(true, c.span.End)
	case !backward && c.place != afterLast:
		return c.seek(false, c.span.Start)
	}
	return false
}

// mayGoOn reports whether the iterator still has all that lies ahead. It does
// after one write elsewhere, as when a loop changes each row that it visits.
func (c *Cursor) mayGoOn() bool {
	t := c.txn
	if t.edits.count == c.sink.EditsMark {
		return true
	}
	if t.edits.count != c.sink.EditsMark+1 || t.edits.lastKey == nil {
		return false
	}
	key := t.edits.lastKey
	if c.span.Contains(key) && (c.backward && row.Less(key, c.row.Key) || !c.backward && row.Less(c.row.Key, key)) {
		return false
	}
	c.sink.EditsMark, c.current = t.edits.count, false
	return true
}

func (c *Cursor) seek(backward bool, from []byte) bool {
	if !backward && c.lookUp(from) {
		return true
	}
	if !c.current || c.sink.EditsMark != c.txn.edits.count {
		c.gatherSources()
	}
	c.backward, c.lookedUp = backward, false
	if c.runs > 1 {
		c.txn.noteWaste(time.Duration(c.runs-1)*seekCost, from)
	}
	if backward {
		return c.moveToLive(c.rows.SeekLT(from), from, false)
	}
	found := c.moveToLive(c.rows.SeekGE(from), from, false)
	c.noteSeek(from)
	return found
}

func (c *Cursor) gatherSources() {
	sources := c.txn.snapshot()
	c.runs, c.reach = sources.Rows(&c.rows, c.span, table.Lazy), nil
	c.sink.EditsMark, c.current = c.txn.edits.count, true
}

// moveToLive goes on from r to the first live row. The move began at from, which is
// the row before if it was a step.
func (c *Cursor) moveToLive(r *row.Row, from []byte, stepped bool) bool {
	t := c.txn
	for r != nil && !r.Live(t.now) {
		c.rows.Passed++
		r = c.rows.Next()
	}
	if r == nil && t.Fail(c.rows.Err()) != nil {
		return c.stop()
	}
	if c.rows.Passed > 0 || t.reads != nil {
		c.noteGap(r, from, stepped)
	} else if c.runs > 1 {
		t.noteWaste(rowCost, from)
	}
	c.rest, c.taken = nil, 0
	if r == nil {
		c.place = afterLast
		if c.backward {
			c.place = beforeFirst
		}
		return false
	}
	c.place, c.row = onRow, r
	// Rest costs a little, so it waits for a sign that this is a scan.
	if stepped && !c.backward && t.reads == nil {
		c.rest = c.rows.Rest()
	}
	return true
}

// noteGap accounts for the keys that a move has crossed to reach r, or the end.
func (c *Cursor) noteGap(r *row.Row, from []byte, stepped bool) {
	t, passed := c.txn, c.rows.Passed
	c.rows.Passed = 0
	t.noteWaste(time.Duration(passed)*rowCost, from)
	if passed < pruneRows && t.reads == nil {
		return
	}
	// The gap holds no live key, and what was read is the gap and r.
	gap, read := c.span, c.span
	if c.backward {
		gap.End, read.End = from, from
		if r != nil {
			gap.Start, read.Start = row.Successor(r.Key), r.Key
		}
	} else {
		gap.Start, read.Start = from, from
		if stepped {
			gap.Start = row.Successor(from)
		}
		if r != nil {
			gap.End, read.End = r.Key, row.Successor(r.Key)
		}
	}
	gap, read = gap.Intersect(c.span), read.Intersect(c.span)
	if t.reads != nil && !read.Empty() {
		t.reads.add(read.Clone())
	}
	if passed >= pruneRows && !gap.Empty() {
		t.prune(gap)
		c.sink.EditsMark, c.current = t.edits.count, false
	}
}
