package table

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

func TestGetAndSeeksAgreeWithASortedSlice(t *testing.T) {
	eachSpecimen(t, 12, func(s *specimen) {
		noError(s.t, s.Check(ignore))
		it := s.iterator(s.random.IntN(2) == 0)
		for range len(s.rows) + 10 {
			key, rank, exists := s.probe()
			var found row.Row
			// The hash of a neighbour leads to the right block, as a collision would.
			hashed := key
			if !exists {
				hashed = s.rows[min(rank, len(s.rows)-1)].Key
			}
			ok, err := s.Get(key, row.Hash(0, hashed), &found)
			noError(s.t, err)
			if ok != exists {
				s.t.Fatalf("Get of %q gave %t", key, ok)
			}
			if ok {
				s.want("Get", &found, rank)
			}
			steps := s.oneOf(1, 2, 2, 9)
			for i, r := rank, it.SeekGE(key); ; i, r = i+1, it.Next() {
				s.want("going forward", r, i)
				if r == nil || i == rank+steps {
					break
				}
			}
			for i, r := rank-1, it.SeekLT(key); ; i, r = i-1, it.Prev() {
				s.want("going backward", r, i)
				if r == nil || i < rank-steps {
					break
				}
			}
		}
	})
}

func TestLazyRowsOutliveTheirIterator(t *testing.T) {
	eachSpecimen(t, 3, func(s *specimen) {
		it := s.iterator(Lazy)
		var forward, backward []row.Row
		for r := it.SeekGE(nil); r != nil; r = it.Next() {
			forward = append(forward, *r)
		}
		for r := it.SeekLT(row.MaxKey); r != nil; r = it.Prev() {
			backward = append(backward, *r)
		}
		it.Reset(s.Table, Strict)
		for r := it.SeekGE(nil); r != nil; r = it.Next() {
		}
		if len(forward) != len(s.rows) || len(backward) != len(s.rows) {
			s.t.Fatalf("of %d rows, %d came forward and %d backward", len(s.rows), len(forward), len(backward))
		}
		for i := range s.rows {
			for _, r := range []*row.Row{&forward[i], &backward[len(backward)-1-i]} {
				s.want("a kept row", r, i)
				if cap(r.Key) != len(r.Key) || cap(r.Payload) != len(r.Payload) {
					s.t.Fatalf("row %d has capacity to spare", i)
				}
			}
		}
	})
}

// limitAfter returns a limit, or none, that row i is before, and the rows before it.
func (s *specimen) limitAfter(i int) (limit []byte, end int) {
	limit, end, _ = s.probe()
	if end <= i {
		return nil, len(s.rows)
	}
	return limit, end
}

func TestRestSkipAndStreamMixWithNext(t *testing.T) {
	skipped, streamed := 0, 0
	eachSpecimen(t, 12, func(s *specimen) {
		it := s.iterator(Lazy)
		for range 12 {
			key, i, _ := s.probe()
			r := it.SeekGE(key)
			for ; r != nil; i, r = i+1, it.Next() {
				s.want("Next", r, i)
				limit, end := s.limitAfter(i)
				if it.AtBatchEnd() && s.random.IntN(4) > 0 {
					count := s.stream(it, i, limit, end)
					i, streamed = i+count, streamed+count
					continue
				}
				rest := it.Rest(limit)
				if want := min(len(it.Rest(nil)), end-i-1); len(rest) != want {
					s.t.Fatalf("Rest has %d rows, want %d", len(rest), want)
				}
				count := s.random.IntN(len(rest) + 1)
				for j := range count {
					s.want("Rest", &rest[j], i+1+j)
				}
				i, skipped = i+count, skipped+count
				s.want("Skip", it.Skip(count), i)
			}
			s.want("the end", r, i)
		}
	})
	if skipped < 1000 || streamed < 1000 {
		t.Errorf("only %d rows were skipped, and %d streamed", skipped, streamed)
	}
}

// stream goes on from row i, is sometimes disturbed, and returns the rows that it passed.
func (s *specimen) stream(it *Iterator, i int, limit []byte, end int) int {
	sink, disturbAt := &Sink{Prefix: 1, Ends: new(atomic.Uint64), Edits: new(uint64)}, s.oneOf(1, 5, 1000, 1000)
	var got []row.Row
	last := it.Stream(limit, sink, func(key, value []byte) bool {
		got = append(got, row.Row{Key: key, Payload: value})
		if len(got) == disturbAt {
			*sink.Edits++
		}
		return true
	})
	if len(got) > disturbAt || i+len(got) >= end || sink.Yielding || (last == nil) != (len(got) == 0) {
		s.t.Fatalf("from row %d to %d, and disturbed after %d, Stream gave %d rows and then %v", i, end, disturbAt, len(got), last)
	}
	for j, r := range got {
		want := s.rows[i+1+j]
		if want.Kind != row.Inline || !bytes.Equal(r.Key, want.Key[1:]) || !bytes.Equal(r.Payload, want.Payload) || cap(r.Key) != len(r.Key) {
			s.t.Fatalf("Stream gave %+v, want %+v", r, want)
		}
	}
	if last != nil {
		s.want("the last of Stream", last, i+len(got))
	}
	return len(got)
}

func TestBeforeAndSeekRankAreExact(t *testing.T) {
	eachSpecimen(t, 6, func(s *specimen) {
		it := s.iterator(Lazy)
		wantBefore := func(key []byte, rank int) {
			if got, err := it.Before(key); err != nil || got != s.before[rank] {
				s.t.Fatalf("before %q lie %+v, want %+v; the error is %v", key, got, s.before[rank], err)
			}
		}
		wantBefore(nil, 0)
		wantBefore(row.MaxKey, len(s.rows))
		if all, err := s.All(); err != nil || all != s.before[len(s.rows)] {
			s.t.Fatalf("the totals are %+v, want %+v; the error is %v", all, s.before[len(s.rows)], err)
		}
		for _, i := range s.random.Perm(len(s.rows) + 2) {
			key, rank, _ := s.probe()
			wantBefore(key, rank)
			r := it.SeekRank(int64(i - 1))
			s.want("SeekRank", r, i-1)
			if r != nil {
				s.want("Next after SeekRank", it.Next(), i)
			}
		}
	})
}

func TestRowsSurviveBeingCopiedIntoEveryForm(t *testing.T) {
	eachSpecimen(t, 2, func(s *specimen) {
		encoders := []*dictionary.Encoder{nil, s.newEncoder(compress.NewPacker(compress.S2, 0)), s.newEncoder(compress.NewPacker(compress.Zstd, 0))}
		// The last encoder is used twice, so that values are also copied as they are packed.
		for _, e := range append(encoders, encoders[2], nil) {
			from := s.iterator(Strict)
			s.Table = s.write(s.dir, e, func(add func(*row.Row)) {
				for r := from.SeekGE(nil); r != nil; r = from.Next() {
					add(r)
				}
			})
			i, packed := 0, 0
			noError(s.t, s.Check(func(r *row.Row) error {
				s.want("the copy", r, i)
				i, packed = i+1, packed+int(r.Kind&row.Packed)
				return nil
			}))
			if i != len(s.rows) || (packed > 0) != (e != nil) {
				s.t.Fatalf("the copy has %d rows of %d, and some are packed: %t", i, len(s.rows), packed > 0)
			}
		}
	})
}
