package salvage

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
)

// foundName is the child of the root that takes the buckets with no name left.
const foundName = "lost+found"

// buckets is what a damaged catalog says. With rows missing, or older ones in
// their place, a bucket may have no name or two, and may lie inside itself.
type buckets struct {
	all  map[catalog.Bucket]*bucket
	last catalog.Bucket // that was ever given out, as far as is known
	// current is the keys of the bucket that noteKey last saw.
	current row.Span
	// orphans is the buckets that repair had to name, in order.
	orphans []catalog.Bucket
}

type bucket struct {
	places   []placement // one, after repair; none for the root
	parent   catalog.Bucket
	sequence []byte
	used     bool // it has keys, children or a sequence
}

type placement struct {
	parent catalog.Bucket
	name   string
}

func (bs *buckets) get(number catalog.Bucket) *bucket {
	if bs.all == nil {
		bs.all = map[catalog.Bucket]*bucket{}
	}
	if bs.all[number] == nil {
		bs.all[number], bs.last = new(bucket), max(bs.last, number)
	}
	return bs.all[number]
}

// read takes in a row of the catalog.
func (bs *buckets) read(key, value []byte) {
	stored, _ := catalog.Parse(value)
	if bytes.Equal(key, catalog.LastKey) {
		bs.last = max(bs.last, stored)
		return
	}
	const kindBytes = 2 // the catalog's number, and a letter
	number, name := catalog.Split(key[min(kindBytes, len(key)):])
	switch {
	case number == 0:
	case bytes.Equal(key, number.SequenceKey()):
		b := bs.get(number)
		b.sequence, b.used = bytes.Clone(value), true
	case stored == 0:
	case bytes.Equal(key, number.ParentKey()):
		bs.get(number).parent = stored
	case stored != catalog.Root:
		child := bs.get(stored)
		child.places, bs.get(number).used = append(child.places, placement{number, string(name)}), true
	}
}

// noteKey takes in a user's row. They come in order.
func (bs *buckets) noteKey(key []byte) {
	if !bs.current.Contains(key) {
		number, _ := catalog.Split(key)
		bs.current, bs.get(number).used = number.Whole(), true
	}
}

// repair gives each bucket one place, which leads to the root, and returns the
// catalog's rows in order.
func (bs *buckets) repair() []row.Row {
	bs.get(catalog.Root)
	for number, b := range bs.all {
		agreed := slices.IndexFunc(b.places, func(p placement) bool { return p.parent == b.parent })
		if len(b.places) > 0 {
			b.places = b.places[max(agreed, 0):][:1]
		} else if !b.used && number != catalog.Root {
			delete(bs.all, number)
		}
	}
	bs.findOrphans()
	bs.adoptOrphans()
	return bs.rows()
}

// findOrphans lists the buckets with no place, and one of each cycle.
func (bs *buckets) findOrphans() {
	reachedFrom := map[catalog.Bucket]catalog.Bucket{catalog.Root: catalog.Root}
	for _, start := range slices.Sorted(maps.Keys(bs.all)) {
		at := start
		for reachedFrom[at] == 0 {
			reachedFrom[at] = start
			if len(bs.all[at].places) > 0 {
				at = bs.all[at].places[0].parent
			}
		}
		if reachedFrom[at] == start && at != catalog.Root {
			bs.orphans = append(bs.orphans, at)
		}
	}
}

func (bs *buckets) adoptOrphans() {
	if len(bs.orphans) == 0 {
		return
	}
	taken := map[placement]bool{}
	for _, b := range bs.all {
		for _, p := range b.places {
			taken[p] = true
		}
	}
	free := placement{catalog.Root, foundName}
	for n := 2; taken[free]; n++ {
		free.name = fmt.Sprintf("%s-%d", foundName, n)
	}
	found := bs.last + 1
	bs.get(found).places = []placement{free}
	for _, number := range bs.orphans {
		bs.all[number].places = []placement{{found, fmt.Sprintf("bucket-%d", number)}}
	}
}

func (bs *buckets) rows() (rows []row.Row) {
	add := func(key, value []byte) { rows = append(rows, row.Row{Key: key, Payload: value}) }
	if bs.last > catalog.Root {
		add(catalog.LastKey, bs.last.Append(nil))
	}
	for number, b := range bs.all {
		for _, p := range b.places {
			add(p.parent.ChildKey(p.name), number.Append(nil))
			add(number.ParentKey(), p.parent.Append(nil))
		}
		if b.sequence != nil {
			add(number.SequenceKey(), b.sequence)
		}
	}
	slices.SortFunc(rows, func(a, b row.Row) int { return bytes.Compare(a.Key, b.Key) })
	return rows
}

// path returns the names that lead to a bucket, after repair.
func (bs *buckets) path(number catalog.Bucket) (names []string) {
	for number != catalog.Root {
		p := bs.all[number].places[0]
		names, number = append(names, p.name), p.parent
	}
	slices.Reverse(names)
	return names
}
