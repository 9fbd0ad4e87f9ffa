package tree

import (
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// runIterator is a row.Iterator over consecutive slices of a run.
type runIterator struct {
	table table.Iterator
	// run holds only the slices that are to be read.
	run    Run
	index  int
	slice  *Slice
	access table.Access
}

func (it *runIterator) reset(slices []Slice, access table.Access) {
	it.release()
	it.run.Slices, it.access = slices, access
}

func (it *runIterator) release() {
	if it.slice != nil {
		it.table.Release()
	}
	it.run.Slices, it.slice = nil, nil
}

func (it *runIterator) Err() error { return it.table.Err() }

func (it *runIterator) enter(index int) bool {
	if index < 0 || index >= len(it.run.Slices) || it.table.Err() != nil {
		return false
	}
	if s := &it.run.Slices[index]; s != it.slice {
		it.index, it.slice = index, s
		it.table.Reset(s.Table, it.access)
	}
	return true
}

// aim enters the slice where a seek begins, and returns what to seek in its table.
func (it *runIterator) aim(key []byte, backward bool) (target []byte, ok bool) {
	index := 0 // most seeks are to the start of the span that the slices were chosen for
	if len(it.run.Slices) > 0 && !row.Less(key, it.run.Slices[0].Span.End) {
		index = it.run.firstEndingAfter(key)
	}
	if backward && (index == len(it.run.Slices) || !row.Less(it.run.Slices[index].Span.Start, key)) {
		index--
	}
	switch {
	case !it.enter(index):
		return nil, false
	case backward:
		return row.Min(key, it.slice.Span.End), true
	case it.slice.Share == 1:
		return key, true
	}
	return row.Max(key, it.slice.Span.Start), true
}

// finishSeek follows aim, and any strides of the table's iterator.
func (it *runIterator) finishSeek(target []byte, backward bool) *row.Row {
	if backward {
		return it.backward(it.table.SeekLT(target))
	}
	return it.forward(it.table.SeekGE(target))
}

func (it *runIterator) seek(key []byte, backward bool) *row.Row {
	if target, ok := it.aim(key, backward); ok {
		return it.finishSeek(target, backward)
	}
	return nil
}

func (it *runIterator) SeekGE(key []byte) *row.Row { return it.seek(key, false) }
func (it *runIterator) SeekLT(key []byte) *row.Row { return it.seek(key, true) }

func (it *runIterator) Next() *row.Row {
	r := it.table.Next()
	if r != nil && it.slice.Share == 1 {
		return r
	}
	return it.forward(r)
}

func (it *runIterator) Prev() *row.Row { return it.backward(it.table.Prev()) }

// forward returns r if it is in the slice, or else the next slice's first row.
func (it *runIterator) forward(r *row.Row) *row.Row {
	for r == nil || it.slice.Share != 1 && !row.Less(r.Key, it.slice.Span.End) {
		if !it.enter(it.index + 1) {
			return nil
		}
		r = it.table.SeekGE(it.slice.Span.Start)
	}
	return r
}

// backward returns r if it is in the slice, or else the previous slice's last row.
func (it *runIterator) backward(r *row.Row) *row.Row {
	for r == nil || it.slice.Share != 1 && row.Less(r.Key, it.slice.Span.Start) {
		if !it.enter(it.index - 1) {
			return nil
		}
		r = it.table.SeekLT(it.slice.Span.End)
	}
	return r
}

// clamp returns a limit for table.Iterator.Rest that keeps it within the slice.
func (it *runIterator) clamp(limit []byte) []byte {
	switch {
	case row.Less(limit, it.slice.Span.End):
		return limit
	case it.slice.Share == 1:
		return nil
	}
	return it.slice.Span.End
}
