package watch

import (
	"bytes"
	"cmp"

	"github.com/dreydb/drey/internal/row"
)

// An interest is a span of the store's keys that concerns one watcher, and a node
// of the index.
type interest struct {
	span    row.Span
	watcher *Watcher
	// inPath is set if the span is a row of the catalog that the watcher's path
	// goes through. Otherwise it is the watched keys.
	inPath bool

	// serial orders the interests that have the same start.
	serial      uint64
	left, right *interest
	// height is that of the subtree, and reach the greatest end in it.
	height int
	reach  []byte
}

// An index finds the interests that overlap a span, in time that grows with their
// number and with the logarithm of the others'. It is an AVL interval tree.
type index struct {
	root  *interest
	added uint64
	// visits counts the nodes that were looked at, which is its work.
	visits int64
}

func (n *interest) before(other *interest) bool {
	return cmp.Or(bytes.Compare(n.span.Start, other.span.Start), cmp.Compare(n.serial, other.serial)) < 0
}

// measure brings height and reach up to date with the node's children.
func (n *interest) measure() *interest {
	n.height, n.reach = 1, n.span.End
	for _, child := range [...]*interest{n.left, n.right} {
		if child != nil {
			n.height, n.reach = max(n.height, child.height+1), row.Max(n.reach, child.reach)
		}
	}
	return n
}

// tilt returns how much higher the right subtree is than the left.
func (n *interest) tilt() (levels int) {
	if n.right != nil {
		levels += n.right.height
	}
	if n.left != nil {
		levels -= n.left.height
	}
	return levels
}

func (n *interest) rotateLeft() *interest {
	top := n.right
	n.right = top.left
	top.left = n.measure()
	return top.measure()
}

func (n *interest) rotateRight() *interest {
	top := n.left
	n.left = top.right
	top.right = n.measure()
	return top.measure()
}

// balance returns the new root of a subtree that has gained or lost a node.
func (n *interest) balance() *interest {
	switch n.tilt() {
	case 2:
		if n.right.tilt() < 0 {
			n.right = n.right.rotateRight()
		}
		return n.rotateLeft()
	case -2:
		if n.left.tilt() > 0 {
			n.left = n.left.rotateLeft()
		}
		return n.rotateRight()
	}
	return n.measure()
}

// add takes an interest whose span is not empty.
func (x *index) add(n *interest) {
	x.added++
	n.serial = x.added
	x.root = x.with(x.root, n)
}

func (x *index) remove(n *interest) { x.root = x.without(x.root, n) }

func (x *index) with(n, added *interest) *interest {
	x.visits++
	switch {
	case n == nil:
		n = added
	case added.before(n):
		n.left = x.with(n.left, added)
	default:
		n.right = x.with(n.right, added)
	}
	return n.balance()
}

func (x *index) without(n, gone *interest) *interest {
	x.visits++
	switch {
	case gone.before(n):
		n.left = x.without(n.left, gone)
	case gone != n:
		n.right = x.without(n.right, gone)
	case n.left == nil || n.right == nil:
		return cmp.Or(n.left, n.right)
	default:
		for n = gone.right; n.left != nil; {
			n = n.left
		}
		right := x.without(gone.right, n)
		n.left, n.right = gone.left, right
	}
	return n.balance()
}

// overlapping visits the interests that share a key with span, but for those that
// start before from.
func (x *index) overlapping(span row.Span, from []byte, visit func(*interest)) {
	x.search(x.root, span, from, visit)
}

func (x *index) search(n *interest, span row.Span, from []byte, visit func(*interest)) {
	for ; n != nil && row.Less(span.Start, n.reach); n = n.right {
		x.visits++
		if row.Less(n.span.Start, from) {
			continue
		}
		x.search(n.left, span, from, visit)
		if !row.Less(n.span.Start, span.End) {
			return
		}
		if row.Less(span.Start, n.span.End) {
			visit(n)
		}
	}
}

// startAfter returns the least start that is greater than key, or nil.
func (x *index) startAfter(key []byte) (start []byte) {
	for n := x.root; n != nil; x.visits++ {
		if row.Less(key, n.span.Start) {
			start, n = n.span.Start, n.left
		} else {
			n = n.right
		}
	}
	return start
}
