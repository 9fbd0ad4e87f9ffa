package memtable

import (
	"bytes"
	"math"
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
	height int // how many levels of branches there are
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
	//
	// At the edge of a long prefix, as in the root, a branch's own keys share far more
	// than those that can reach it. Its heads then start extra bytes later, which is at
	// least a whole head, and a search first compares those bytes with one key.
	skip, extra uint16
	heads       [nodeKeys]uint64
	keys        [nodeKeys]ref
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
	return x.settle(n, x.compareHeads(n, o, key), key)
}

// A tie is the positions in an order, from low up to high, that have the same head as
// some key. Those before low have lesser keys, and those from high on greater ones.
type tie struct {
	order     order
	low, high int
}

// past returns key without its first skip bytes. A key is shorter than what its node
// skips only if an altered one has misled the index, which the flush finds out.
func past(key []byte, skip int) []byte { return key[min(skip, len(key)):] }

func (x *orderedIndex) compareHeads(n *node, o order, key []byte) tie {
	rest := past(key, int(n.skip))
	if n.extra > 0 {
		shared := x.arena.key(n.keys[0])[n.skip:][:n.extra]
		switch bytes.Compare(rest[:min(len(rest), len(shared))], shared) {
		case -1:
			return tie{o, 0, 0}
		case 1:
			return tie{o, o.count(), o.count()}
		}
		rest = rest[len(shared):]
	}
	head := row.Head(rest)
	var below uint64
	for _, other := range n.heads[:o.count()] {
		_, less := bits.Sub64(other, head, 0)
		below += less
	}
	high := int(below)
	for high < o.count() && n.heads[o.slot(high)] == head {
		high++
	}
	return tie{o, int(below), high}
}

// prefetchTie hints at the keys that settle reads first, which lie all over the arena.
func (x *orderedIndex) prefetchTie(n *node, t tie, keyBytes int) {
	// A node that skips nothing and mostly ties is at the edge of a prefix. Those are
	// few, and their keys stay in the cache.
	if t.low == t.high || t.high-t.low > nodeKeys/2 && n.skip == 0 {
		return
	}
	last := t.high - 1
	x.arena.prefetchKey(n.keys[t.order.slot(last)], keyBytes)
	middle := (t.low + last) / 2
	if middle < last {
		x.arena.prefetchKey(n.keys[t.order.slot(middle)], keyBytes)
	}
	if t.low < middle {
		x.arena.prefetchKey(n.keys[t.order.slot((t.low+middle)/2)], keyBytes)
	}
}

// settle breaks a tie by reading its keys, and returns the rank of key. Keys often
// arrive in order, so it tries the last first.
func (x *orderedIndex) settle(n *node, t tie, key []byte) int {
	low, high := t.low, t.high
	for middle := high - 1; low < high; middle = (low + high) / 2 {
		if string(x.arena.key(n.keys[t.order.slot(middle)])) < string(key) {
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
		t := x.compareHeads(n, order(n.order.Load()), key)
		if t.high-t.low > 1 {
			x.prefetchTie(n, t, len(key))
		}
		child := x.settle(n, t, key)
		p.steps[p.depth] = step{n, child}
		n = n.children[child].Load()
		prefetch.At(n, nodeBytes+branchBytes)
	}
	return n
}

// findLeaves takes a group of keys down the tree side by side. At each level it compares
// all their heads before it settles any tie, so the keys that tie arrive meanwhile.
func (x *orderedIndex) findLeaves(group []pending) {
	var room [groupRows]*pending
	count, root := 0, x.root.Load()
	for i := range group {
		p := &group[i]
		p.leaf, p.tie = x.rightmost, tie{}
		if x.rightmost == nil || !row.Less(x.greatest, p.Key) {
			p.leaf, room[count] = root, p // with append, the group would have to be on the heap
			count++
		}
	}
	descending, anyTie := room[:count], false
	for height := x.height; height > 0; height-- {
		childBytes := nodeBytes + min(height-1, 1)*branchBytes
		var tied uint // has a bit for each of descending
		for i, p := range descending {
			if t := x.compareHeads(p.leaf, order(p.leaf.order.Load()), p.Key); t.low == t.high {
				p.leaf = p.leaf.children[t.low].Load()
				prefetch.At(p.leaf, childBytes)
			} else {
				x.prefetchTie(p.leaf, t, len(p.Key))
				p.tie, tied, anyTie = t, tied|1<<i, true
			}
		}
		for ; tied != 0; tied &= tied - 1 {
			p := descending[bits.TrailingZeros(tied)]
			p.leaf = p.leaf.children[x.settle(p.leaf, p.tie, p.Key)].Load()
			prefetch.At(p.leaf, childBytes)
		}
	}
	// Keys that never tie have nothing to prefetch, and need not wait for their leaves yet.
	if anyTie || root.extra > 0 {
		for _, p := range descending {
			p.tie = x.compareHeads(p.leaf, order(p.leaf.order.Load()), p.Key)
			x.prefetchTie(p.leaf, p.tie, len(p.Key))
		}
	}
}

// insert adds a key that the index does not hold, and that has been through findLeaves.
// Only a full leaf is ever replaced, so one with room is still right.
func (x *orderedIndex) insert(added *pending, at ref) {
	key, leaf := added.Key, added.leaf
	isGreatest := row.Less(x.greatest, key)
	var p *path
	if order(leaf.order.Load()).count() == nodeKeys {
		p = new(path) // only now, since clearing one is a good part of an insert
		leaf = x.descend(p, key)
	}
	o := order(leaf.order.Load())
	position := o.count()
	switch {
	case isGreatest:
	case leaf == added.leaf && o == added.tie.order:
		position = x.settle(leaf, added.tie, key)
	default:
		position = x.rank(leaf, o, key)
	}
	if free := o.count(); free < nodeKeys {
		leaf.heads[free], leaf.keys[free] = row.Head(past(key, int(leaf.skip))), at
		leaf.order.Store(uint64(o.with(position)))
	} else {
		leaf = x.split(p, leaf, position, at)
	}
	x.newest = at
	if isGreatest {
		x.greatest, x.rightmost = x.arena.key(at), leaf
	}
}

// draft is a node's keys in order, with one more than it could hold.
type draft struct {
	heads    [nodeKeys + 1]uint64
	keys     [nodeKeys + 1]ref
	children [nodeKeys + 2]*node
	count    int
	skip     uint16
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
	if n.extra > 0 {
		head := row.Head(x.arena.key(n.keys[0])[n.skip:])
		for i := range d.heads {
			d.heads[i] = head
		}
	}
	d.heads[position], d.keys[position] = row.Head(past(x.arena.key(added), int(n.skip))), added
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
			x.height++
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
		if skip := min(row.SharedPrefix(x.arena.key(low), x.arena.key(high)), math.MaxUint16); skip > int(n.skip) {
			n.skip = uint16(skip)
			x.readHeads(n, count, skip)
		}
	}
	// A branch just above the leaves is copied too often for this to pay.
	if n.children != nil && n.heads[0] == n.heads[count-1] && d.children[from].children != nil {
		x.skipExtra(n, count)
	}
	return n
}

// skipExtra starts the heads of a new branch after all that its keys share.
func (x *orderedIndex) skipExtra(n *node, count int) {
	const headBytes = 8
	shared := past(x.arena.key(n.keys[0]), int(n.skip))
	for _, at := range n.keys[1:count] {
		shared = shared[:row.SharedPrefix(shared, past(x.arena.key(at), int(n.skip)))]
	}
	if len(shared) >= headBytes {
		n.extra = uint16(min(len(shared), math.MaxUint16))
		x.readHeads(n, count, int(n.skip)+int(n.extra))
	}
}

// readHeads takes the heads of a new node from an offset in its keys.
func (x *orderedIndex) readHeads(n *node, count, offset int) {
	for _, at := range n.keys[:count] {
		x.arena.prefetchKey(at, offset+8)
	}
	for i, at := range n.keys[:count] {
		n.heads[i] = row.Head(past(x.arena.key(at), offset))
	}
}
