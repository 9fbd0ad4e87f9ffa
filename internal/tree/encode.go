package tree

import (
	"encoding/binary"
	"math"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/wire"
)

// Encode returns the tree as the manifest holds it:
//
//	tree:   count | runs
//	run:    count | slices | count | deletes
//	slice:  table.Meta | span | share, float64 | hides
//	delete: span | hides
//	span:   start | end, each after its length
func (t *Tree) Encode() []byte {
	const typicalSliceBytes = 64 // this leaves out its keys
	size := 0
	for s := range t.Slices() {
		size += typicalSliceBytes + len(s.Span.Start) + len(s.Span.End)
	}
	e := make(wire.Encoder, 0, size)
	e.Uint(uint64(len(t.Runs)))
	for _, run := range t.Runs {
		e.Uint(uint64(len(run.Slices)))
		for i := range run.Slices {
			s := &run.Slices[i]
			s.Table.Encode(&e)
			encodeSpan(&e, s.Span)
			e = binary.LittleEndian.AppendUint64(e, math.Float64bits(float64(s.Share)))
			e.Int(s.Hides)
		}
		e.Uint(uint64(len(run.Deletes)))
		for _, deleted := range run.Deletes {
			encodeSpan(&e, deleted.Span)
			e.Int(deleted.Hides)
		}
	}
	return e
}

func encodeSpan(e *wire.Encoder, s row.Span) {
	e.Bytes(s.Start)
	e.Bytes(s.End)
}

// decode reads a slice, and the Meta of its table into t.
func (s *Slice) decode(dir *files.Dir, d *wire.Decoder, t *table.Table) {
	t.Decode(dir, d)
	s.Table, s.Span = t, decodeSpan(d)
	s.Share, s.Hides = float32(math.Float64frombits(d.Fixed64())), d.Size()
	if !(s.Share > 0 && s.Share <= 1) {
		d.Fail()
	}
}

func decodeSpan(d *wire.Decoder) row.Span { return row.Span{Start: d.Bytes(), End: d.Bytes()} }

func decodeDeletes(d *wire.Decoder) []Delete {
	deletes := make([]Delete, d.Count(3))
	for i := range deletes {
		deletes[i] = Delete{Span: decodeSpan(d), Hides: d.Size()}
	}
	return deletes
}

// Ordered reports whether every run's slices, and its range deletes, are
// sorted and disjoint.
func (t *Tree) Ordered() bool {
	var end []byte
	follows := func(s row.Span) bool {
		ok := !s.Empty() && !row.Less(s.Start, end)
		end = s.End
		return ok
	}
	for _, run := range t.Runs {
		end = nil
		for i := range run.Slices {
			if !follows(run.Slices[i].Span) {
				return false
			}
		}
		end = nil
		for _, deleted := range run.Deletes {
			if !follows(deleted.Span) {
				return false
			}
		}
	}
	return true
}
