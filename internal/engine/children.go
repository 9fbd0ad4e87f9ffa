package engine

import (
	"bytes"
	"runtime/debug"

	"github.com/dreydb/drey/internal/row"
)

// listedChild is a row of the catalog that a cursor has just read, in a transaction
// that changes nothing. A program that lists
// buckets mostly goes on to open each, and is so spared looking it up.
type listedChild struct {
	key, number []byte
}

// Name is Key for a cursor over the children of a bucket.
func (c *Cursor) Name() []byte {
	name := c.Key()
	if name != nil && c.txn.mode == Read && c.row.Kind == row.Inline {
		c.txn.listed = listedChild{c.row.Key, c.row.Payload}
	}
	return name
}

// getChild is Get for a key of the catalog.
func (t *Txn) getChild(key []byte) (number []byte, err error) {
	if t.listed.key == nil || t.err != nil {
		return t.Get(key)
	}
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	if bytes.Equal(t.listed.key, key) {
		t.key = append(t.key[:0], t.listed.number...) // while faults are guarded
		return t.key, nil
	}
	return t.Get(key)
}
