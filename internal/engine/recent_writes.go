package engine

import (
	"slices"
	"sort"

	"github.com/dreydb/drey/internal/row"
)

// recentWrites is what recent commits wrote, in bounded memory. It keeps them in a few
// sorted epochs, so that asking about a read set does not visit each commit.
type recentWrites struct {
	// epochs is in order, with the oldest first.
	epochs []epoch
	// searches counts the work of wroteSince.
	searches int
}

// An epoch is what consecutive commits wrote, as sorted and disjoint spans.
type epoch struct {
	wrote []written
	last  uint64 // of the commits
	bytes int
}

// written is a span, and the last commit that may have written in it.
type written struct {
	row.Span
	seq uint64
}

func newEpoch(set *spanSet, seq uint64) epoch {
	spans := set.spans.Union()
	e := epoch{wrote: make([]written, 0, len(spans)), last: seq}
	for _, s := range spans {
		e.append(written{s, seq}, 0)
	}
	return e
}

// append adds a span after the others, unless it is empty or no later than commit seen.
func (e *epoch) append(w written, seen uint64) {
	if w.seq > seen && !w.Empty() {
		e.wrote, e.bytes = append(e.wrote, w), e.bytes+spanBytes(w.Span)
	}
}

// under returns e and the epoch that follows it as one, without the commits up to seen.
func (e *epoch) under(newer *epoch, seen uint64) epoch {
	both := epoch{wrote: make([]written, 0, len(e.wrote)+len(newer.wrote)), last: newer.last}
	var done []byte // the keys before this are in both
	above := newer.wrote
	for _, w := range e.wrote {
		for ; len(above) > 0 && row.Less(above[0].Start, w.End); above = above[1:] {
			both.append(written{row.Span{Start: row.Max(w.Start, done), End: above[0].Start}, w.seq}, seen)
			both.append(above[0], seen)
			done = above[0].End
		}
		w.Start = row.Max(w.Start, done)
		both.append(w, seen)
	}
	for _, w := range above {
		both.append(w, seen)
	}
	return both
}

// add records commit seq. Nobody will ask about the commits up to seen. The newest
// commits stay exact until they fill most of limitBytes.
func (rw *recentWrites) add(wrote *spanSet, seq, seen uint64, limitBytes int) {
	// An epoch is several times the size of the next, until it is a share of the limit.
	const growth, shares = 4, 8
	rw.epochs = slices.DeleteFunc(rw.epochs, func(e epoch) bool { return e.last <= seen })
	added := newEpoch(wrote, seq)
	for len(rw.epochs) > 0 {
		older := &rw.epochs[len(rw.epochs)-1]
		if older.bytes > growth*added.bytes || older.bytes+added.bytes > limitBytes/shares {
			break
		}
		added = older.under(&added, seen)
		*older, rw.epochs = epoch{}, rw.epochs[:len(rw.epochs)-1]
	}
	if added.bytes > 0 {
		rw.epochs = append(rw.epochs, added)
	}
	if rw.bytes() > 2*limitBytes {
		rw.blur(limitBytes)
	}
}

func (rw *recentWrites) bytes() (bytes int) {
	for _, e := range rw.epochs {
		bytes += e.bytes
	}
	return bytes
}

// blur keeps the newest epochs that fit in limitBytes. It makes one commit with wider
// spans of the rest, which only a slow transaction has not seen.
func (rw *recentWrites) blur(limitBytes int) {
	kept := 0
	for i, e := range slices.Backward(rw.epochs) {
		kept += e.bytes
		if kept <= limitBytes {
			continue
		}
		joined := spanSet{limit: limitBytes / 2}
		for _, old := range rw.epochs[:i+1] {
			for _, w := range old.wrote {
				joined.add(w.Span)
			}
		}
		rw.epochs = slices.Replace(rw.epochs, 0, i+1, newEpoch(&joined, e.last))
		return
	}
}

// wroteSince reports whether a commit after seq may have written in a list that
// Union returned.
func (rw *recentWrites) wroteSince(seq uint64, read row.Spans) bool {
	for _, e := range slices.Backward(rw.epochs) {
		if e.last <= seq {
			break
		}
		// Each list leaps to the other's next span, so the shorter one sets the cost.
		for wrote, read := e.wrote, read; len(wrote) > 0 && len(read) > 0; rw.searches++ {
			switch w, r := wrote[0], read[0]; {
			case !row.Less(r.Start, w.End):
				wrote = wrote[sort.Search(len(wrote), func(i int) bool { return row.Less(r.Start, wrote[i].End) }):]
			case !row.Less(w.Start, r.End):
				read = read[sort.Search(len(read), func(i int) bool { return row.Less(w.Start, read[i].End) }):]
			case w.seq > seq:
				return true
			default:
				wrote = wrote[1:]
			}
		}
	}
	return false
}
