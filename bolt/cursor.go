package bolt

import (
	"bytes"

	"github.com/dreydb/drey/internal/direct"
)

// Cursor moves over a bucket's keys and nested buckets, in one order. Each move
// returns a key and its value, which is nil for a bucket, or a nil key if there
// is nothing there. Moving after the transaction has ended panics.
//
// A cursor that cannot move stays where it is: after Next has returned nil on the
// last key, Prev returns the one before that. Writing between moves is safe. The
// cursor goes on from its key, even if that was deleted, and skips nothing.
type Cursor struct {
	bucket *Bucket
	// window is keys that Next may take with no lock, while edits is the transaction's.
	window direct.Window
	edits  uint64

	keys, names direct.Cursor
	onlyNames   bool // It leaves out the keys.
	hasNames    bool // The bucket may have children.

	// If heading is set, keys and names are each on their first row from at that
	// way, as of so many edits.
	heading heading
	onKey   bool   // at is no bucket's name
	pastEnd bool   // a Seek has found nothing
	at      []byte // nil on a new cursor, and past the end; window may be further on
}

type heading int8

const (
	lost     heading = 0
	forward  heading = 1
	backward heading = -1
)

// Bucket returns the bucket that the cursor is in.
func (c *Cursor) Bucket() *Bucket { return c.bucket }

// First moves to the first key.
func (c *Cursor) First() (key, value []byte) { return c.jump(toFirst, nil) }

// Last moves to the last key.
func (c *Cursor) Last() (key, value []byte) { return c.jump(toLast, nil) }

// Seek moves to the first key at or after seek. If there is none, Prev then
// gives the last key.
func (c *Cursor) Seek(seek []byte) (key, value []byte) { return c.jump(toKey, seek) }

// Next moves to the following key.
func (c *Cursor) Next() (key, value []byte) {
	if c.edits == c.bucket.tx.edits {
		if key, value := c.window.Next(); key != nil {
			return key, value
		}
	}
	return c.step(forward)
}

// Prev moves to the preceding key.
func (c *Cursor) Prev() (key, value []byte) {
	if c.pastEnd {
		return c.Last()
	}
	if key, value = c.step(backward); key == nil && c.at != nil {
		c.First() // where it was, unless that key has been deleted
	}
	return key, value
}

// Delete removes the current key. On a bucket it gives [ErrIncompatibleValue].
func (c *Cursor) Delete() error {
	if err := c.bucket.tx.mayWrite(); err != nil {
		return err
	}
	c.closeWindow()
	return c.bucket.Delete(c.at)
}

func (c *Cursor) closeWindow() {
	if last := c.keys.CloseWindow(&c.window); last != nil {
		c.at = last
	}
}

// ready readies the cursor for a move, which goes on from its place or does not.
func (c *Cursor) ready(goesOn bool) {
	b := c.bucket
	if b.tx.db == nil {
		panic(panicTxClosed)
	}
	c.closeWindow()
	c.hasNames = c.onlyNames || b.mayHaveChildren()
	if !c.onlyNames && !c.keys.ReadyKeys(b.direct(), goesOn) {
		c.heading = lost
	}
	// Among keys alone, Drey's cursor sees to writes by itself.
	if c.hasNames && (!c.names.ReadyChildren(b.direct(), goesOn) || c.edits != b.tx.edits) {
		c.heading = lost
	}
	c.edits = b.tx.edits
}

type destination uint8

const (
	toFirst destination = iota
	toLast
	toKey
)

func (to destination) move(rows *direct.Rows, key []byte) {
	switch to {
	case toFirst:
		rows.First()
	case toLast:
		rows.Last()
	case toKey:
		rows.Seek(key)
	}
}

func (c *Cursor) jump(to destination, seek []byte) (key, value []byte) {
	c.bucket.tx.reading.Lock()
	defer c.bucket.tx.reading.Unlock()
	c.ready(false)
	if !c.onlyNames {
		to.move(c.keys.Rows(), seek)
	}
	if c.hasNames {
		to.move(c.names.Rows(), seek)
	}
	way := forward
	if to == toLast {
		way = backward
	}
	c.at = nil
	key, value = c.land(way)
	c.pastEnd = to == toKey && key == nil
	return key, value
}

func (c *Cursor) step(way heading) (key, value []byte) {
	c.bucket.tx.reading.Lock()
	defer c.bucket.tx.reading.Unlock()
	if c.ready(true); c.at == nil {
		return nil, nil
	}
	goesOn := way == forward && c.heading == forward
	if goesOn && c.onKey && len(c.bucket.nilValues) == 0 {
		c.keys.OpenWindow(&c.window, c.nextName())
		if key, value := c.window.Next(); key != nil {
			return key, value
		}
		c.closeWindow()
	}
	if goesOn && !c.hasNames {
		c.keys.Rows().Next()
	} else {
		c.stepBoth(way)
	}
	return c.land(way)
}

func (c *Cursor) stepBoth(way heading) {
	if !c.onlyNames {
		c.stepPast(c.keys.Rows(), way)
	}
	if c.hasNames {
		c.stepPast(c.names.Rows(), way)
	}
}

// stepPast puts rows on their first row beyond the cursor's key.
func (c *Cursor) stepPast(rows *direct.Rows, way heading) {
	if c.heading != way {
		rows.Seek(c.at)
	}
	switch on := bytes.Equal(rows.Key(), c.at); {
	case way == forward && on:
		rows.Next()
	case way == backward && (on || c.heading != way):
		rows.Prev()
	}
}

// land moves to the nearer of the rows that keys and names are on. If package
// drey has given both one name, that shows once, as the bucket.
func (c *Cursor) land(way heading) (key, value []byte) {
	if !c.onlyNames {
		key = c.keys.Rows().Key()
	}
	name := c.nextName()
	switch c.heading = way; {
	case key == nil && name == nil || c.bucket.tx.inner.Err() != nil:
		c.heading = lost
		return nil, nil
	case name == nil || key != nil && bytes.Compare(name, key) == int(way):
		return c.landOnKey(key)
	}
	c.at, c.onKey = name, false
	return name, nil
}

// nextName returns the name that names is on, or nil.
func (c *Cursor) nextName() []byte {
	if !c.hasNames {
		return nil
	}
	return c.names.Name(c.bucket.direct())
}

func (c *Cursor) landOnKey(at []byte) (key, value []byte) {
	if value = c.keys.Rows().Value(); value == nil { // the read has failed
		c.heading = lost
		return nil, nil
	}
	c.at, c.onKey = at, true
	return at, c.bucket.asPut(at, value)
}
