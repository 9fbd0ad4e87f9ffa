package engine

import (
	"runtime/debug"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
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
	c := t.borrowCursor(span, prefix)
	step := stepForward
	if walk == Backward {
		step = stepBackward
	}
	defer func(previous bool) {
		debug.SetPanicOnFault(previous)
		// An iterator may not recover a panic of the loop's body.
		if !c.yielding {
			if recovered := recover(); recovered != nil {
				_ = t.Fail(fault.Error(recovered))
			}
		}
		c.giveBack()
	}(debug.SetPanicOnFault(true))

	for c.moveUnguarded(step, nil) {
		if c.kind != row.Inline && walk != KeysOnly && !c.resolve() {
			return
		}
		c.yielding = true
		if !yield(c.key[prefix:], c.body) {
			return
		}
		c.yielding = false
		if len(c.rest) > 0 && !c.yieldBlocks(yield) {
			return
		}
	}
}

// yieldBlocks yields whole blocks for as long as nothing lies between their rows,
// and reports whether the scan goes on.
func (c *Cursor) yieldBlocks(yield func(key, value []byte) bool) bool {
	for len(c.rest) > 0 && c.undisturbed() {
		if !c.yieldRest(yield) {
			return false
		}
		if len(c.rest) > 0 || !c.undisturbed() {
			break
		}
		c.rest, c.taken = c.rows.NextRest(), 0
	}
	return true
}

// yieldRest takes plain rows straight off a block, and reports whether the scan
// goes on. This loop is all that most rows of a scan cost.
func (c *Cursor) yieldRest(yield func(key, value []byte) bool) bool {
	rest, at, last, taken := c.rest, 0, 0, 0
	for ; at < len(rest) && c.undisturbed(); taken++ {
		keyEnd, end := row.Plain(rest, at)
		if end == 0 {
			break
		}
		if taken%table.RowsPerPrefetch == 0 {
			prefetch.Ahead(&rest[at], table.ReadAheadBytes, min(table.RowsPerPrefetch*(end-at), table.ReadAheadBytes))
		}
		last, at = at, end
		c.yielding = true
		if !yield(rest[last+row.PlainKeyStart+c.prefix:keyEnd:keyEnd], rest[keyEnd:end:end]) {
			return false
		}
		c.yielding = false
	}
	if taken > 0 && c.txn.Is(c.generation) {
		keyEnd, _ := row.Plain(rest, last)
		c.key, c.rest, c.taken = rest[last+row.PlainKeyStart:keyEnd], rest[at:], taken
	}
	return true
}

// borrowCursor returns the slot's own cursor, or a new one if that is in use.
func (t *Txn) borrowCursor(span row.Span, prefix int) *Cursor {
	c := t.cursor
	t.cursor = nil
	if c == nil {
		c = new(Cursor)
	}
	c.Reset(t, span, prefix)
	return c
}

// giveBack returns a borrowed cursor, unless the slot has passed to another.
func (c *Cursor) giveBack() {
	if c.txn.Is(c.generation) {
		c.rows.Reset(row.Span{}) // lets go of the view
		c.key, c.body, c.rest = nil, nil, nil
		c.txn.cursor = c
	}
}
