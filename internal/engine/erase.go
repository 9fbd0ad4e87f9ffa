package engine

import (
	"bytes"
	"slices"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
)

// erase removes a bucket and all below it: their keys, and their rows in the catalog,
// except the one that names the first.
func (t *Txn) erase(top catalog.Bucket) error {
	const numberBytes, walksInLimit = 8, 8
	limit := int(t.engine.config.BatchBytes / numberBytes)
	x := eraser{txn: t, maxChildren: max(limit/walksInLimit, 1)}
	for stack := []walk{{parents: []catalog.Bucket{top}}}; len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		children := x.advance(&next)
		if t.err != nil {
			return t.err
		}
		if len(next.parents) > 0 {
			stack = append(stack, next)
		}
		if len(children) > 0 {
			slices.Sort(children)
			stack = append(stack, walk{parents: children})
		}
		if len(x.doomed) >= limit || len(stack) == 0 {
			x.deleteDoomed()
		}
	}
	return t.err
}

// An eraser gathers as many buckets as it has memory for before it deletes any. Those
// made together have neighbouring numbers, whatever their names and their depth, and
// one range delete serves for all of them. Its failures stick to the transaction.
type eraser struct {
	txn *Txn
	// maxChildren is the most that a walk finds at a time.
	maxChildren int
	// doomed is the buckets whose children have all been found, and fertile those
	// that had any.
	doomed, fertile []catalog.Bucket
}

// A walk is a search for the children of some buckets.
type walk struct {
	// parents is in order.
	parents []catalog.Bucket
	// resume is the first key that is left of the first parent's, or nil for all.
	resume []byte
}

// advance finds more children, and dooms the parents that it is done with.
func (x *eraser) advance(w *walk) (children []catalog.Bucket) {
	// Passing this many children of other buckets costs about as much as a seek.
	const maxStrangers = 16
	for len(w.parents) > 0 && len(children) < x.maxChildren && x.txn.err == nil {
		last := w.parents[len(w.parents)-1]
		if x.txn.mode == Optimistic { // which must not conflict over other buckets
			last = catalog.FirstSeries(w.parents).Last
		}
		span := catalog.Series{First: w.parents[0], Last: last}.Children()
		if w.resume != nil {
			span.Start, w.resume = w.resume, nil
		}
		strangers, stopped := 0, false
		x.txn.Scan(span, 0, Forward, func(key, stored []byte) bool {
			parent, err := catalog.ParentIn(key)
			if x.txn.Fail(err) != nil {
				return false
			}
			x.doomBelow(w, parent)
			switch {
			case len(w.parents) == 0 || parent != w.parents[0]:
				strangers++
				stopped = strangers > maxStrangers
			case len(children) == x.maxChildren:
				w.resume, stopped = bytes.Clone(key), true
			default:
				child, err := catalog.Parse(stored)
				children, strangers, stopped = append(children, child), 0, x.txn.Fail(err) != nil
				if n := len(x.fertile); n == 0 || x.fertile[n-1] != parent {
					x.fertile = append(x.fertile, parent)
				}
			}
			return !stopped
		})
		if !stopped {
			x.doomBelow(w, last+1)
		}
	}
	return children
}

// doomBelow ends the walk of the parents before end.
func (x *eraser) doomBelow(w *walk, end catalog.Bucket) {
	for len(w.parents) > 0 && w.parents[0] < end {
		x.doomed, w.parents = append(x.doomed, w.parents[0]), w.parents[1:]
	}
}

// deleteDoomed deletes the buckets that have been gathered, and forgets them. A parent
// whose walk is under way has a child yet to be found, and so becomes fertile again.
func (x *eraser) deleteDoomed() {
	slices.Sort(x.doomed)
	slices.Sort(x.fertile)
	count := int64(0)
	for range catalog.EachSeries(x.doomed) {
		count++
	}
	if t := x.txn; count*memtable.DeleteCostBytes > t.engine.config.BatchBytes && t.mode == Write && !t.engine.reserve.Full() {
		x.deleteScattered()
	} else {
		x.deleteUnread()
	}
	x.doomed, x.fertile = x.doomed[:0], x.fertile[:0]
}

// deleteUnread deletes the doomed buckets without reading what they hold.
func (x *eraser) deleteUnread() {
	for series := range catalog.EachSeries(x.doomed) {
		x.deleteRange(series.Whole())
		if x.hasChildren(series) {
			x.deleteRange(series.Children())
		}
		x.deleteEach(series, catalog.Bucket.ParentKey)
		x.deleteEach(series, catalog.Bucket.SequenceKey)
		if x.txn.historyLevel() == history.Kept {
			x.deleteEach(series, history.NameKey)
		}
	}
}

// deleteScattered is for buckets that lie among so many others that their range
// deletes would outgrow the log. It makes the transaction spill at once, since
// watchers are not told what a spilled commit did inside a bucket that it deleted.
// It writes in order of keys, so that the spilled tables need no merging.
func (x *eraser) deleteScattered() {
	t := x.txn
	t.writeSet()
	if t.Fail(fault.Guard(t.overflow)) != nil {
		return
	}
	sparse := sparseDeleter{txn: t}
	for series := range catalog.EachSeries(x.doomed) {
		if x.hasChildren(series) {
			sparse.add(series.Children())
		}
	}
	sparse.flush()
	for series := range catalog.EachSeries(x.doomed) {
		x.deleteEach(series, catalog.Bucket.ParentKey)
	}
	for series := range catalog.EachSeries(x.doomed) {
		sparse.add(row.Span{Start: series.First.SequenceKey(), End: (series.Last + 1).SequenceKey()})
	}
	if t.historyLevel() == history.Kept {
		for series := range catalog.EachSeries(x.doomed) {
			sparse.add(row.Span{Start: history.NameKey(series.First), End: history.NameKey(series.Last + 1)})
		}
	}
	for series := range catalog.EachSeries(x.doomed) {
		sparse.add(series.Whole())
	}
	sparse.flush()
}

func (x *eraser) hasChildren(series catalog.Series) bool {
	i, _ := slices.BinarySearch(x.fertile, series.First)
	return i < len(x.fertile) && x.fertile[i] <= series.Last
}

// deleteEach deletes one key of each bucket. No other key may sort between them.
func (x *eraser) deleteEach(series catalog.Series, keyOf func(catalog.Bucket) []byte) {
	// A range delete takes the memory of about this many tombstones.
	const worthARange = 16
	if series.Len() >= worthARange {
		x.deleteRange(row.Span{Start: keyOf(series.First), End: keyOf(series.Last + 1)})
		return
	}
	for bucket := series.First; bucket <= series.Last && x.txn.err == nil; bucket++ {
		_ = x.txn.Delete(keyOf(bucket))
	}
}

func (x *eraser) deleteRange(span row.Span) {
	if x.txn.err == nil {
		_ = x.txn.DeleteRange(span)
	}
}
