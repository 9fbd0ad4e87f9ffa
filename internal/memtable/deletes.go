package memtable

import (
	"math/rand/v2"

	"github.com/dreydb/drey/internal/row"
)

const pinholesPerDelete = 8

// RowCostBytes is about what the arena and the indexes add to each row.
const RowCostBytes = 44

// DeleteCostBytes is what a range delete counts toward filling a memtable.
// It is more than a fragment takes, because every range delete that is flushed
// stays in memory and in the manifest until a merge is done with it.
const DeleteCostBytes = 1024

// A fragment is a deleted span, and the root of a treap of disjoint ones. It
// never changes: an update copies the path to it, so a snapshot is a root.
type fragment struct {
	span row.Span
	at   ref // rows before this are hidden
	// refilled is set once a later row lies in the span. Until then an iterator
	// may jump over the whole span.
	refilled bool

	priority    uint32
	left, right *fragment
}

// find returns the fragment that holds key, or nil.
func (f *fragment) find(key []byte) *fragment {
	for f != nil {
		switch {
		case row.Less(key, f.span.Start):
			f = f.left
		case row.Less(key, f.span.End):
			return f
		default:
			f = f.right
		}
	}
	return nil
}

// Around implements row.Deletes.
func (f *fragment) Around(key []byte) (row.Span, bool) {
	gap := row.All
	for f != nil {
		switch {
		case row.Less(key, f.span.Start):
			gap.End, f = f.span.Start, f.left
		case row.Less(key, f.span.End):
			return f.span, true
		default:
			gap.Start, f = f.span.End, f.right
		}
	}
	return gap, false
}

// with returns the treap with one fragment in place of whatever lay in its span.
func (f *fragment) with(s row.Span, at ref, refilled bool) *fragment {
	before, rest := f.cut(s.Start)
	_, after := rest.cut(s.End)
	added := &fragment{span: s, at: at, refilled: refilled, priority: rand.Uint32()}
	return join(join(before, added), after)
}

// cut returns what lies before key and what lies from key on.
func (f *fragment) cut(key []byte) (before, after *fragment) {
	if f == nil {
		return nil, nil
	}
	top := *f
	switch {
	case !row.Less(f.span.Start, key):
		before, top.left = f.left.cut(key)
		return before, &top
	case !row.Less(key, f.span.End):
		top.right, after = f.right.cut(key)
		return &top, after
	}
	tail := &fragment{span: row.Span{Start: key, End: f.span.End}, at: f.at, refilled: f.refilled, priority: rand.Uint32()}
	top.span.End, top.right = key, nil
	return &top, join(tail, f.right)
}

func join(before, after *fragment) *fragment {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.priority > after.priority:
		top := *before
		top.right = join(before.right, after)
		return &top
	}
	top := *after
	top.left = join(before, after.left)
	return &top
}
