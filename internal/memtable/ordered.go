package memtable

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// orderedIndex is a B+tree of each key's first row.
//
// A leaf takes a key in its next free slot, and then publishes a new order of
// its slots, which fits in one word. A branch never gains a key in place: the
// writer makes a changed copy and swaps the parent's pointer to it.
type orderedIndex struct {
	root  atomic.Pointer[node]
	arena *arena

	// The writer's.
	bytes  int64
	newest ref // of the key inserted last
	// greatest was put in rightmost, which is a short cut for keys in order.
	greatest  []byte
	rightmost *node
}

const (
	nodeKeys    = 15
	nodeBytes   = 208
	branchBytes = 8 * (nodeKeys + 1)
	maxDepth    = 16 // a branch has at least two children, and mostly eight
)

type node struct {
	children *[nodeKeys + 1]atomic.Pointer[node] // nil in a leaf
	order    atomic.Uint64
	// oldest is the least ref in the leaves under the node. Later keys have greater
	// refs, so it never changes. A root that is a leaf leaves it 0.
	oldest ref
	// Every key that can reach the node starts with the same skip bytes. A
	// head is row.Head of the rest, so most comparisons read no key.
	skip  uint32
	heads [nodeKeys]uint64
	keys  [nodeKeys]ref
}

// An order is a count in its low four bits, and then, four bits each, the
// slots in the order of their keys.
type order uint64

const slotsInPlace order = 0xEDCBA98765432100

func (o order) count() int     { return int(o & 15) }
func (o order) slot(i int) int { return int(o >> (uint(4*i+4) & 63) & 15) }

// with returns o with its next free slot placed at position i.
func (o order) with(i int) order {
	below := order(1)<<(4*i+4) - 1
	return (o&^below)<<4 | order(o.count())<<(4*i+4) | o&below + 1
}

func (x *orderedIndex) newLeaf() *node {
	x.bytes += nodeBytes
	return new(node)
}

// newBranch keeps the children next to the node, so both arrive in one prefetch.
func (x *orderedIndex) newBranch() *node {
	x.bytes += nodeBytes + branchBytes
	both := new(struct {
		node
		array [nodeKeys + 1]atomic.Pointer[node]
	})
	both.children = &both.array
	return &both.node
}

// rank returns how many of a node's keys come before key.
func (x *orderedIndex) rank(n *node, o order, key []byte) int {
	head := row.Head(key[n.skip:])
	var below uint64
	for _, other := range n.heads[:o.count()] {
		_, less := bits.Sub64(other, head, 0)
		below += less
	}
	low, high := int(below), int(below)
	for high < o.count() && n.heads[o.slot(high)] == head {
		high++
	}
	// Break the ties by their keys. Keys often arrive in order, so try the last first.
	for middle := high - 1; low < high; middle = (low + high) / 2 {
		if row.Less(x.arena.key(n.keys[o.slot(middle)]), key) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// step is one branch on the way to a leaf, and the child that was taken.
type step struct {
	node  *node
	child int
}

// path is the branches from the root down.
type path struct {
	steps [maxDepth]step
	depth int
}

// descend finds the leaf for key. A child's keys are above the separator on
// its left, and at most the one on its right.
func (x *orderedIndex) descend(p *path, key []byte) *node {
	n := x.root.Load()
	for p.depth = 0; n.children != nil; p.depth++ {
		child := x.rank(n, order(n.order.Load()), key)
		p.steps[p.depth] = step{n, child}
		n = n.children[child].Load()
	}
	return n
}

// findLeaves takes a group of keys down the tree side by side.
func (x *orderedIndex) findLeaves(group []pending) {
	root := x.root.Load()
	for i := range group {
		group[i].leaf = root
		if x.rightmost != nil && row.Less(x.greatest, group[i].Key) {
			group[i].leaf = x.rightmost
		}
	}
	for deeper := true; deeper; {
		deeper = false
		for i := range group {
			if p := &group[i]; p.leaf.children != nil {
				p.leaf = p.leaf.children[x.rank(p.leaf, order(p.leaf.order.Load()), p.Key)].Load()
				prefetch.At(p.leaf, nodeBytes+branchBytes)
				deeper = true
			}
		}
	}
}

// insert adds a key that the index does not hold, given the leaf where it once
// belonged. Only a full leaf is ever replaced, so one with room is still right.
func (x *orderedIndex) insert(leaf *node, key []byte, at ref) {
	isGreatest := row.Less(x.greatest, key)
	if !x.fill(leaf, key, at, isGreatest) {
		var p path
		leaf = x.descend(&p, key)
		if !x.fill(leaf, key, at, isGreatest) {
			leaf = x.split(&p, leaf, x.rank(leaf, order(leaf.order.Load()), key), at)
		}
	}
	x.newest = at
	if isGreatest {
		x.greatest, x.rightmost = x.arena.key(at), leaf
	}
}

// fill puts a key in a leaf's next free slot, if it has one.
func (x *orderedIndex) fill(leaf *node, key []byte, at ref, isGreatest bool) bool {
	o := order(leaf.order.Load())
	free, position := o.count(), o.count()
	if free == nodeKeys {
		return false
	}
	if !isGreatest {
		position = x.rank(leaf, o, key)
	}
	leaf.heads[free], leaf.keys[free] = row.Head(key[leaf.skip:]), at
	leaf.order.Store(uint64(o.with(position)))
	return true
}

// draft is a node's keys in order, with one more than it could hold.
type draft struct {
	heads    [nodeKeys + 1]uint64
	keys     [nodeKeys + 1]ref
	children [nodeKeys + 2]*node
	count    int
	skip     uint32
}

func (x *orderedIndex) fillDraft(d *draft, n *node, position int, added ref) {
	o := order(n.order.Load())
	d.count, d.skip = o.count()+1, n.skip
	for i := range o.count() {
		to := i
		if i >= position {
			to++
		}
		d.heads[to], d.keys[to] = n.heads[o.slot(i)], n.keys[o.slot(i)]
		if n.children != nil {
			d.children[to+1] = n.children[i+1].Load()
		}
	}
	if n.children != nil {
		d.children[0] = n.children[0].Load()
	}
	d.heads[position], d.keys[position] = row.Head(x.arena.key(added)[n.skip:]), added
}

// split replaces a full leaf with two, and then each branch above it with one
// or two, until one fits. It returns the right-hand leaf.
func (x *orderedIndex) split(p *path, leaf *node, position int, added ref) *node {
	var d draft
	x.fillDraft(&d, leaf, position, added)
	cut := d.count / 2
	if position == nodeKeys && d.keys[position-1] == x.newest {
		cut = nodeKeys // keys are arriving in order, so leave this leaf full
	}
	low, high := p.fences()
	between := d.keys[cut-1]
	left, right := x.build(&d, 0, cut, low, between), x.build(&d, cut, d.count, between, high)
	left.findOldest()
	right.findOldest()
	x.bytes -= nodeBytes
	rightLeaf := right

	for right != nil {
		var parent step
		if p.depth > 0 {
			p.depth--
			parent = p.steps[p.depth]
		} else {
			parent.node = x.newBranch() // above the root
			parent.node.oldest = min(left.oldest, right.oldest)
		}
		x.bytes -= nodeBytes + branchBytes
		x.fillDraft(&d, parent.node, parent.child, between)
		d.children[parent.child], d.children[parent.child+1] = left, right
		low, high = p.fences()
		if d.count <= nodeKeys {
			left, right = x.build(&d, 0, d.count, low, high), nil
			left.oldest = parent.node.oldest
		} else {
			cut = d.count / 2
			between = d.keys[cut]
			left, right = x.build(&d, 0, cut, low, between), x.build(&d, cut+1, d.count, between, high)
			left.findOldest()
			right.findOldest()
		}
	}
	if p.depth == 0 {
		x.root.Store(left)
	} else {
		parent := p.steps[p.depth-1]
		parent.node.children[parent.child].Store(left)
	}
	return rightLeaf
}

// findOldest sets oldest in a node that is not yet published.
func (n *node) findOldest() {
	count := order(n.order.Load()).count()
	if n.children == nil {
		n.oldest = slices.Min(n.keys[:count])
		return
	}
	n.oldest = n.children[count].Load().oldest
	for i := range count {
		n.oldest = min(n.oldest, n.children[i].Load().oldest)
	}
}

// fences returns the nearest separators on each side of the path's end, or 0.
func (p *path) fences() (low, high ref) {
	for _, s := range p.steps[:p.depth] {
		if s.child > 0 {
			low = s.node.keys[s.child-1]
		}
		if s.child < order(s.node.order.Load()).count() {
			high = s.node.keys[s.child]
		}
	}
	return low, high
}

// build makes a node of part of a draft, for keys between two fences.
func (x *orderedIndex) build(d *draft, from, to int, low, high ref) *node {
	var n *node
	if d.children[0] == nil {
		n = x.newLeaf()
	} else {
		n = x.newBranch()
		for i, child := range d.children[from : to+1] {
			n.children[i].Store(child)
		}
	}
	count := copy(n.keys[:], d.keys[from:to])
	copy(n.heads[:], d.heads[from:to])
	n.order.Store(uint64(slotsInPlace&(order(1)<<(4*count+4)-1)) | uint64(count))
	n.skip = d.skip
	// Skipping more means reading every key, so wait until the heads are mostly alike.
	if low != 0 && high != 0 && (n.heads[0]^n.heads[count-1])>>24 == 0 {
		if skip := uint32(row.SharedPrefix(x.arena.key(low), x.arena.key(high))); skip > n.skip {
			n.skip = skip
			for i, at := range n.keys[:count] {
				n.heads[i] = row.Head(x.arena.key(at)[skip:])
			}
		}
	}
	return n
}
