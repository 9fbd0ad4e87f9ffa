package memtable

import "github.com/dreydb/drey/internal/row"

// SeekShare moves to a row of span, the further on the nearer share is to 1, and
// returns it with how many rows it stands for. Over even shares, that weight
// averages to the rows in span. It may find no row. Next may follow one that it finds.
func (it *Iterator) SeekShare(span row.Span, share float64) (r *row.Row, weight float64) {
	index := &it.snapshot.table.ordered
	n, atStart, atEnd, weight := index.root.Load(), true, true, 1.0
	for it.path.depth = 0; ; it.path.depth++ {
		o := order(n.order.Load())
		first, last := 0, o.count()
		if atStart {
			first = index.rank(n, o, span.Start)
		}
		if atEnd {
			last = index.rank(n, o, span.End)
		}
		if n.children == nil {
			last-- // a leaf has a key where a branch has a separator
		}
		if first > last {
			return nil, 0
		}
		choices := float64(last - first + 1)
		pick := min(first+int(share*choices), last)
		share, weight = share*choices-float64(pick-first), weight*choices
		if n.children == nil {
			if it.snapshot.version(n.keys[o.slot(pick)]) == 0 {
				return nil, 0
			}
			it.leaf, it.order, it.position = n, o, pick-1
			return it.advance(1), weight
		}
		atStart, atEnd = atStart && pick == first, atEnd && pick == last
		it.path.steps[it.path.depth] = step{n, pick}
		n = n.children[pick].Load()
	}
}
