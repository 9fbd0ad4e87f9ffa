package engine

import (
	"runtime/debug"
	"time"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
)

// Walk is a way to go over a span.
type Walk uint8

// The ways to go over a span.
const (
	Forward Walk = iota
	Backward
	KeysOnly // forward, reading no value
)

// Scan yields the live rows of a span, without their prefix of the given size.
func (t *Txn) Scan(span row.Span, prefix int, walk Walk, yield func(key, value []byte) bool) {
	if t.loans != nil {
		t.scan(span, prefix, walk, func(key, value []byte) bool { return yield(t.Lend(key), t.Lend(value)) })
	} else {
		t.scan(span, prefix, walk, yield)
	}
}

func (t *Txn) scan(span row.Span, prefix int, walk Walk, yield func(key, value []byte) bool) {
	c := t.borrowCursor()
	step := stepForward
	if walk == Backward {
		step = stepBackward
	}
	defer func(previous bool) {
		debug.SetPanicOnFault(previous)
		// An iterator may not recover a panic of the loop's body.
		if !c.sink.Yielding {
			if recovered := recover(); recovered != nil {
				_ = t.Fail(fault.Error(recovered))
			}
		}
		c.giveBack()
	}(debug.SetPanicOnFault(true))

	for onRow := c.start(t, span, prefix, step); onRow; onRow = c.streamOn(step, yield) {
		if c.row.Kind != row.Inline && walk != KeysOnly && !c.resolveUnguarded(c.row) {
			return
		}
		undisturbed := c.sink.Give(c.row, yield)
		if undisturbed && len(c.rest) > 0 && !c.yieldRest(walk, yield) {
			return
		}
		if c.sink.Yielding { // the body has ended the loop
			return
		}
	}
}

// streamOn moves to the next row that the scan must yield itself. The iterator gives
// it those on the way, if it can.
func (c *Cursor) streamOn(step motion, yield func(key, value []byte) bool) bool {
	if !c.sink.Undisturbed() || c.txn.reads != nil || c.lookedUp {
		return c.moveUnguarded(step, nil)
	}
	c.rows.Skip(c.taken)
	c.rest, c.taken, c.txn.exactSeeks = nil, 0, 0
	s := c.rows.Stream(&c.sink, yield)
	if c.runs > 1 && s.Current != nil && c.txn.Is(c.sink.EndsMark) {
		c.txn.noteWaste(time.Duration(s.Merged)*rowCost, s.Current.Key)
	}
	switch {
	case c.sink.Yielding:
		return false
	case s.Pending:
		return c.moveToLive(s.Current, s.LastKey, true)
	}
	c.row = s.Current
	return c.moveUnguarded(step, nil)
}

// yieldRest yields the rows that are decoded already, for as long as the sink takes them.
// It reports false after a failure.
func (c *Cursor) yieldRest(walk Walk, yield func(key, value []byte) bool) bool {
	rest, taken := c.rest, 0
	for goesOn := true; goesOn && taken < len(rest); taken++ {
		r := &rest[taken]
		if r.Kind != row.Inline {
			if !r.Live(c.txn.now) {
				break
			}
			if walk != KeysOnly && !c.resolveUnguarded(r) {
				return false
			}
		}
		goesOn = c.sink.Give(r, yield)
	}
	if taken > 0 {
		c.row, c.taken = &rest[taken-1], taken
	}
	return true
}

// borrowCursor returns the slot's own cursor, or a new one if that is in use.
func (t *Txn) borrowCursor() *Cursor {
	c := t.cursor
	t.cursor = nil
	if c == nil {
		c = new(Cursor)
	}
	return c
}

// giveBack returns a borrowed cursor, unless the slot has passed to another. A reader's
// keeps its sources until the transaction ends, in case the next scan can resume.
func (c *Cursor) giveBack() {
	if t := c.txn; t.Is(c.sink.EndsMark) {
		if t.mode != Read || !c.current {
			c.dropSources()
		}
		t.cursor = c
	}
}

// dropSources lets go of the view.
func (c *Cursor) dropSources() {
	c.rows.Reset(row.Span{})
	c.row, c.kept, c.rest, c.reach, c.current = nil, row.Row{}, nil, nil, false
}
