package memtable

import (
	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// Iterator is a row.Iterator over a snapshot. A row under one of the
// snapshot's own range deletes comes out as a tombstone, or not at all.
type Iterator struct {
	row      row.Row
	snapshot Snapshot
	path     path
	leaf     *node
	order    order
	position int
	jump     *fragment // holds the current row, and nothing that is not hidden
	// passed counts the keys and subtrees that were too new for the snapshot.
	passed int
}

// Reset points the iterator at a snapshot that is not empty.
func (it *Iterator) Reset(s Snapshot) { it.snapshot = s }

// Err implements row.Iterator. Memory does not fail.
func (it *Iterator) Err() error { return nil }

// SeekGE moves to the first row at or after key.
func (it *Iterator) SeekGE(key []byte) *row.Row {
	it.seek(key, 1)
	it.position--
	return it.advance(1)
}

// SeekLT moves to the last row before key.
func (it *Iterator) SeekLT(key []byte) *row.Row {
	it.seek(key, -1)
	return it.advance(-1)
}

// Next moves to the following row.
func (it *Iterator) Next() *row.Row {
	if it.jump != nil {
		return it.SeekGE(it.jump.span.End)
	}
	return it.advance(1)
}

// Prev moves to the preceding row.
func (it *Iterator) Prev() *row.Row {
	if it.jump != nil {
		return it.SeekLT(it.jump.span.Start)
	}
	return it.advance(-1)
}

// seek goes to the first position at or after key, and prefetches the leaf's rows
// that lie in a direction from there.
func (it *Iterator) seek(key []byte, direction int) {
	index := &it.snapshot.table.ordered
	it.enter(index.descend(&it.path, key))
	t := index.compareHeads(it.leaf, it.order, key)
	if direction > 0 {
		it.prefetchRows(t.low, it.order.count())
	} else {
		it.prefetchRows(0, t.high)
	}
	it.position = index.settle(it.leaf, t, key)
}

func (it *Iterator) enter(leaf *node) { it.leaf, it.order = leaf, order(leaf.order.Load()) }

// prefetchRows hints at the rows of some positions, which lie all over the arena.
func (it *Iterator) prefetchRows(from, to int) {
	const typicalRowBytes = 128
	for i := from; i < to; i++ {
		prefetch.At(&it.snapshot.table.arena.from(it.leaf.keys[it.order.slot(i)])[0], typicalRowBytes)
	}
}

// step moves in a direction, 1 or -1, to the next key that the snapshot sees. It
// returns the key's first row and the version that counts, or zeros at the end.
func (it *Iterator) step(direction int) (first, version ref) {
	for {
		it.position += direction
		if (it.position < 0 || it.position >= it.order.count()) && !it.changeLeaf(direction) {
			return 0, 0
		}
		first = it.leaf.keys[it.order.slot(it.position)]
		if first < it.snapshot.end {
			return first, it.snapshot.version(first)
		}
		it.passed++
	}
}

func (it *Iterator) advance(direction int) *row.Row {
	_, version := it.step(direction)
	if version == 0 {
		return nil
	}
	it.row.Decode(it.snapshot.table.arena.row(version))
	it.jump = nil
	if f := it.snapshot.deletes.find(it.row.Key); f != nil && version < f.at {
		it.row.Payload, it.row.Kind = nil, row.Tombstone
		if !f.refilled {
			it.jump = f
		}
	}
	return &it.row
}

// changeLeaf moves in a direction to the near edge of the next leaf that has a key
// of the snapshot. It passes over a subtree of later keys without going into it.
func (it *Iterator) changeLeaf(direction int) bool {
	for level := it.path.depth - 1; level >= 0; {
		s := &it.path.steps[level]
		s.child += direction
		if s.child < 0 || s.child > order(s.node.order.Load()).count() {
			level--
			continue
		}
		switch n := s.node.children[s.child].Load(); {
		case n.oldest >= it.snapshot.end:
			it.passed++
		case n.children != nil:
			outside := -1
			if direction < 0 {
				outside = order(n.order.Load()).count() + 1
			}
			level++
			it.path.steps[level] = step{n, outside}
		default:
			if next := s.child + direction; next >= 0 && next <= nodeKeys {
				prefetch.At(s.node.children[next].Load(), nodeBytes)
			}
			it.enter(n)
			it.prefetchRows(0, it.order.count())
			it.position = 0
			if direction < 0 {
				it.position = it.order.count() - 1
			}
			return true
		}
	}
	return false
}
