package direct

import (
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/table"
)

// Cursor is a place among a bucket's keys, or else its children. It is a few words, and
// borrows the rest from its transaction, so each series of moves starts with ReadyKeys or
// ReadyChildren. The zero value is new.
type Cursor struct{ lease engine.Lease }

// Rows has the moves of a drey.Cursor. It is valid until another Cursor is made ready.
type Rows = engine.Cursor

// ReadyKeys readies the cursor for a move among the keys of a bucket, whose transaction must
// be open. It reports whether the cursor has kept its place. If not, the move must be First,
// Last or Seek. goesOn says that a step was meant.
func (c *Cursor) ReadyKeys(in Bucket, goesOn bool) (kept bool) {
	return c.lease.Renew(in.txn, in.number, engine.ListKeys, goesOn)
}

// ReadyChildren is ReadyKeys for the names of the bucket's children.
func (c *Cursor) ReadyChildren(in Bucket, goesOn bool) (kept bool) {
	return c.lease.Renew(in.txn, in.number, engine.ListChildren, goesOn)
}

// Rows returns the moves of a cursor that is ready.
func (c *Cursor) Rows() *Rows { return c.lease.Cursor() }

// Name returns the name of the child that the cursor is on, or nil. Opening that child next
// then costs no lookup.
func (c *Cursor) Name(in Bucket) []byte { return c.Rows().Name(in.number) }

// HasChildren reports whether a bucket has any. A failure sticks.
func (b Bucket) HasChildren() bool { return b.usable() == nil && b.txn.HasChildren(b.number) }

// Window is some of the rows that follow a Cursor among keys. It may be read with no regard
// to other users of the transaction, until that writes or ends. The zero value is empty.
type Window = table.Window

// OpenWindow gives an empty window rows after the one that a ready cursor is on, up to a key,
// where nil is no limit. It may find none.
func (c *Cursor) OpenWindow(w *Window, limit []byte) { c.lease.OpenWindow(w, limit) }

// CloseWindow empties a window, moves past the rows that were taken from it, and returns the
// key of the last, or nil. It must come before the cursor is next made ready.
func (c *Cursor) CloseWindow(w *Window) (last []byte) { return c.lease.CloseWindow(w) }
