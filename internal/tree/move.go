package tree

import (
	"slices"

	"github.com/dreydb/drey/internal/row"
)

// The changes here cost nothing but a new manifest. Each returns the tree
// itself if it finds nothing to do.

// DropCovered drops, unread, the slices that lie wholly under a newer range
// delete, and then the range deletes that have nothing left to hide.
func (t *Tree) DropCovered() *Tree {
	if !slices.ContainsFunc(t.Runs, func(run *Run) bool { return len(run.Deletes) > 0 }) {
		return t
	}
	runs, changed := t.copyRuns(), false
	for i, run := range runs {
		run.Slices = slices.DeleteFunc(run.Slices, func(s Slice) bool { return covered(runs[:i], s.Span) })
	}
	for i, run := range runs {
		run.Deletes = slices.DeleteFunc(slices.Clone(run.Deletes), func(d Delete) bool { return !holdsAny(runs[i+1:], d.Span) })
		changed = changed || len(run.Slices) != len(t.Runs[i].Slices) || len(run.Deletes) != len(t.Runs[i].Deletes)
	}
	if !changed {
		return t
	}
	return New(runs...)
}

// covered reports whether the runs' range deletes together cover span.
func covered(runs []*Run, span row.Span) bool {
	for progress := true; progress && !span.Empty(); {
		progress = false
		for _, run := range runs {
			if around, deleted := run.Around(span.Start); deleted {
				span.Start, progress = around.End, true
			}
		}
	}
	return span.Empty()
}

// MoveDown moves each sizeable table down past the runs that it does not overlap,
// so that a sorted load is written once.
func (s *Sizes) MoveDown(t *Tree) *Tree {
	runs, changed := t.copyRuns(), false
	for i := len(runs) - 2; i >= 0; i-- {
		runs[i].Slices = slices.DeleteFunc(runs[i].Slices, func(slice Slice) bool {
			// Its own run's range deletes would hide it once it was beneath them.
			if slice.Share < 1 || !s.sizeable(&slice) || len(runs[i].deletesIn(slice.Span)) > 0 {
				return false
			}
			to := i
			for to+1 < len(runs) && !runs[to+1].overlaps(slice.Span) {
				to++
			}
			if to > i {
				runs[to].Slices = slices.Insert(runs[to].Slices, runs[to].firstEndingAfter(slice.Span.Start), slice)
				changed = true
			}
			return to > i
		})
	}
	if !changed {
		return t
	}
	return New(runs...)
}

func (r *Run) overlaps(span row.Span) bool { return len(r.slicesIn(span))+len(r.deletesIn(span)) > 0 }

// copyRuns returns runs whose slices, but not range deletes, may be changed.
func (t *Tree) copyRuns() []*Run {
	runs := make([]*Run, len(t.Runs))
	for i, run := range t.Runs {
		runs[i] = &Run{ID: run.ID, Slices: slices.Clone(run.Slices), Deletes: run.Deletes}
	}
	return runs
}
