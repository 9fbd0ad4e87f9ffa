package streamsize

import (
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Totaller bounds the states of one store by the totals of their sources, in which a key
// may count several times. It remembers the last tree, so most calls only add three numbers.
// The zero value is ready.
type Totaller struct {
	tree   *tree.Tree
	ofTree Bound
	// old has the tree's tables of version 1, which record no totals.
	old map[*table.Table]Bound
}

// Bound reads a few blocks of each run, the first time that it meets a tree.
func (t *Totaller) Bound(s State) (Bound, error) {
	if s.Tree != t.tree {
		bound, err := t.addUpTree(s)
		if err != nil {
			return Bound{}, err
		}
		t.tree, t.ofTree = s.Tree, bound
	}
	return t.ofTree.Plus(ofMemtable(s.Active, s.WholeBytes)).Plus(ofMemtable(s.Frozen, s.WholeBytes)), nil
}

func ofMemtable(rows memtable.Snapshot, wholeBytes int64) Bound {
	keys, bytes := rows.Totals()
	bound := Bound{Bytes: bytes + keys*mostOverhead, Keys: keys, Wide: bytes > wholeBytes}
	if rows.Expiring {
		bound.Bytes += keys * row.ExpiryBytes
	}
	return bound
}

func (t *Totaller) addUpTree(s State) (sum Bound, err error) {
	for _, section := range sections {
		totals, expiring, err := s.Tree.AtMost(section.span)
		if err != nil {
			return Bound{}, err
		}
		sum = sum.Plus(Bound{Bytes: section.cost(totals) + expiring*row.ExpiryBytes, Keys: totals.Keys})
	}
	old := map[*table.Table]Bound{}
	for slice := range s.Tree.Slices() {
		file := slice.Table
		sum.Wide = sum.Wide || file.ValueBytes > 0 && file.Totals.Bytes > s.WholeBytes
		if _, counted := old[file]; counted || !file.Old {
			continue
		}
		bound, known := t.old[file]
		if !known {
			bound, err = ofOldTable(file)
		}
		if err != nil {
			return Bound{}, err
		}
		old[file], sum = bound, sum.Plus(bound)
	}
	t.old = old
	return sum, nil
}

// ofOldTable counts all of a table of version 1. It must read one that has large values,
// since only their pointers say how long they are before compression.
func ofOldTable(file *table.Table) (Bound, error) {
	const leastLogHeader = 3
	totals, err := file.All()
	if err != nil {
		return Bound{}, err
	}
	bound := Bound{Bytes: file.RowBytes + totals.Rows()*(mostOverhead-leastLogHeader), Keys: totals.Rows()}
	if file.ValueBytes == 0 {
		return bound, nil
	}
	var rows table.Iterator
	var large table.Totals
	rows.Reset(file, table.Lazy)
	for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		if r.Kind.IsPointer() {
			large.AddRow(r)
			bound.Bytes -= int64(len(r.Key) + len(r.Body()))
		}
	}
	bound.Bytes += large.Bytes
	return bound, rows.Err()
}
