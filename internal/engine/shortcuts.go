package engine

import (
	"bytes"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
)

// A seek searches every source. These are two ways of reading that can do without it.

// start makes the first move of a scan, with a cursor that may have made others.
//
// A program that walks buckets, or one range after another, begins each scan where the
// one before has ended. Its sources then go on from where they stand, for as long as no
// further table comes into play.
func (c *Cursor) start(t *Txn, span row.Span, prefix int, step motion) bool {
	resumes := step == stepForward && c.endedBefore(span.Start) && c.reaches(span.End)
	c.Reset(t, span, prefix)
	if !resumes {
		return c.moveUnguarded(step, nil)
	}
	c.current = true
	return c.moveToLive(c.rows.Resume(c.span), c.span.Start, false)
}

// reaches reports whether the cursor's sources have all that lies from its span up to end.
func (c *Cursor) reaches(end []byte) bool {
	if c.reach == nil {
		c.reach = c.txn.view.tables.Tree().NextStart(c.span.End)
	}
	return !row.Less(c.reach, end)
}

// endedBefore reports whether the cursor has gone forward through its whole span, and
// has passed no row from key on.
func (c *Cursor) endedBefore(key []byte) bool {
	return c.current && c.place == afterLast && !c.backward && c.txn.err == nil && !row.Less(key, c.span.End) && !c.span.Empty()
}

// Many programs seek a key that is there, and go no further. Once a slot's readers have
// done that so many times running, a seek tries the hash indexes first.
const exactSeeksBeforeLookUp = 4

// lookUp puts the cursor on key, if it has a value and that is worth trying. The
// sources stay where they were, so a step from there must seek.
func (c *Cursor) lookUp(key []byte) bool {
	t := c.txn
	if t.exactSeeks < exactSeeksBeforeLookUp || t.mode != Read || !c.span.Contains(key) {
		return false
	}
	// A seek needs no hash index, so damage to one must not fail it.
	var found bool
	_ = fault.Guard(func() (err error) {
		found, err = t.find(key, &c.kept)
		return err
	})
	if !found {
		t.exactSeeks, t.err = 0, nil
		return false
	}
	c.kept.Key = t.values.Take(copy(t.values.Room(len(key)), key))
	c.place, c.row, c.rest, c.taken, c.lookedUp = onRow, &c.kept, nil, 0, true
	return true
}

// noteSeek counts a seek forward for key, which the sources have answered.
func (c *Cursor) noteSeek(key []byte) {
	if c.place == onRow && bytes.Equal(c.row.Key, key) {
		c.txn.exactSeeks++
	} else {
		c.txn.exactSeeks = 0
	}
}
