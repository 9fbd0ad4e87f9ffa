package engine

import (
	"slices"
	"sync"
	"sync/atomic"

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
	// started has each open transaction, with the last commit that it sees.
	started map[*Txn]uint64
	// commits is in order, with the oldest first.
	commits []committed
	bytes   int
	// trimAt is the length of commits at which it is next trimmed.
	trimAt int
}

// committed is what one commit wrote, or several up to seq.
type committed struct {
	seq   uint64
	wrote spanSet
}

// enter starts an optimistic transaction on the latest view.
func (cs *conflicts) enter(vs *views) *Txn {
	cs.open.Add(1) // before the view, so that every commit is in that or is recorded
	cs.mu.Lock()
	defer cs.mu.Unlock()
	t := vs.pin(&vs.latest)
	t.reads = &spanSet{limit: cs.limitBytes}
	if cs.started == nil {
		cs.started = map[*Txn]uint64{}
	}
	cs.started[t] = t.view.seq
	return t
}

func (cs *conflicts) leave(t *Txn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	t.reads = nil
	delete(cs.started, t)
	if cs.open.Add(-1) == 0 {
		cs.commits, cs.bytes, cs.trimAt = nil, 0, 0
	}
}

// validate reports whether t may commit, under the writer lock, and forgets t.
func (cs *conflicts) validate(t *Txn) bool {
	read := t.reads.spans.Union()
	defer cs.leave(t)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range slices.Backward(cs.commits) {
		if c.seq <= cs.started[t] {
			break
		}
		if slices.ContainsFunc(c.wrote.spans, read.Overlaps) {
			cs.found.Add(1)
			return false
		}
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
			if r.Kind == row.RangeDelete {
				wrote.add(r.Span().Clone())
			} else if r.Kind != row.Prune {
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
	cs.commits, cs.bytes = append(cs.commits, committed{seq, wrote}), cs.bytes+wrote.bytes
	if len(cs.commits) >= cs.trimAt || cs.bytes > 2*cs.limitBytes {
		cs.trim()
	}
}

// trim drops the commits that all have seen. If the rest are too large, it
// makes one of the older half, which only a slow transaction has not seen.
func (cs *conflicts) trim() {
	oldest := cs.commits[len(cs.commits)-1].seq
	for _, seq := range cs.started {
		oldest = min(oldest, seq)
	}
	cs.commits = slices.DeleteFunc(cs.commits, func(c committed) bool { return c.seq <= oldest })
	cs.bytes = 0
	for i, c := range slices.Backward(cs.commits) {
		if cs.bytes+c.wrote.bytes <= cs.limitBytes {
			cs.bytes += c.wrote.bytes
			continue
		}
		joined := committed{c.seq, spanSet{limit: cs.limitBytes / 2}}
		for _, old := range cs.commits[:i+1] {
			for _, s := range old.wrote.spans {
				joined.wrote.add(s)
			}
		}
		cs.commits, cs.bytes = slices.Replace(cs.commits, 0, i+1, joined), cs.bytes+joined.wrote.bytes
		break
	}
	cs.trimAt = 2*len(cs.commits) + 64
}
