package engine

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/tree"
)

// An optimistic transaction takes the writer lock only to commit. It records
// the spans that it reads, the gaps between keys included, and commits only if
// no commit since its view, durable yet or not, has written in one. It then has
// the same effect as if it had run alone at that moment.

// spanSet is a set of spans in bounded memory. Past its limit it joins
// neighbours, so it may come to hold more keys than were added, never fewer.
type spanSet struct {
	spans        row.Spans
	bytes, limit int
}

func spanBytes(s row.Span) int { return 48 + len(s.Start) + len(s.End) }

// add adds a span, which the set keeps.
func (set *spanSet) add(s row.Span) {
	set.spans = append(set.spans, s)
	set.bytes += spanBytes(s)
	if set.bytes > set.limit {
		set.shrink()
	}
}

func (set *spanSet) shrink() {
	set.spans = set.spans.Union()
	for {
		set.bytes = 0
		for _, s := range set.spans {
			set.bytes += spanBytes(s)
		}
		if set.bytes <= set.limit/2 || len(set.spans) == 1 {
			return
		}
		var wider row.Spans
		for pair := range slices.Chunk(set.spans, 2) {
			wider = append(wider, row.Span{Start: pair[0].Start, End: pair[len(pair)-1].End})
		}
		set.spans = wider
	}
}

// conflicts is the recent commits that open optimistic transactions have not seen.
type conflicts struct {
	// limitBytes bounds each read set, and the commits that are kept here.
	limitBytes int
	// found counts the commits that were refused.
	found atomic.Int64
	// open counts the transactions in started, and those about to be.
	open atomic.Int64

	mu sync.Mutex
	// started has the last commit that each open transaction sees, in rising order.
	started list.List
	recent  recentWrites
}

// readSet is what an optimistic transaction has read.
type readSet struct {
	spanSet
	// start is the transaction's place in conflicts.started.
	start *list.Element
}

// enter starts an optimistic transaction on the latest view.
func (cs *conflicts) enter(vs *views) *Txn {
	cs.open.Add(1) // before the view, so that every commit is in that or is recorded
	cs.mu.Lock()
	defer cs.mu.Unlock()
	t := vs.pin(&vs.latest)
	t.reads = &readSet{spanSet{limit: cs.limitBytes}, cs.started.PushBack(t.view.seq)}
	return t
}

func (cs *conflicts) leave(t *Txn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.started.Remove(t.reads.start)
	t.reads = nil
	if cs.open.Add(-1) == 0 {
		cs.recent = recentWrites{}
	}
}

// validate reports whether t may commit, under the writer lock, and forgets t.
func (cs *conflicts) validate(t *Txn) bool {
	read := t.reads.spans.Union()
	defer cs.leave(t)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.recent.wroteSince(t.reads.start.Value.(uint64), read) {
		cs.found.Add(1)
		return false
	}
	return true
}

// record remembers a commit, under the writer lock.
func (cs *conflicts) record(seq uint64, w *writeSet, spilled *tree.Tree) {
	if cs.open.Load() == 0 {
		return
	}
	wrote := spanSet{limit: cs.limitBytes / 2}
	if spilled == nil {
		for r := range w.rows {
			switch {
			case r.Kind == row.Prune, catalog.Upkeep.Contains(r.Key): // which change nothing that is read
			case r.Kind == row.RangeDelete:
				wrote.add(r.Span().Clone())
			default:
				wrote.add(r.Span())
			}
		}
	} else {
		for _, run := range spilled.Runs {
			for _, s := range run.Slices {
				wrote.add(s.Span)
			}
			for _, deleted := range run.Deletes {
				wrote.add(deleted.Span)
			}
		}
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	// A transaction that has yet to enter will see this commit.
	if oldest := cs.started.Front(); oldest != nil {
		cs.recent.add(&wrote, seq, oldest.Value.(uint64), cs.limitBytes)
	}
}
