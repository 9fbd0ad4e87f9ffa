package tree

import (
	"cmp"
	"slices"

	"github.com/dreydb/drey/internal/row"
)

// The policy is a pure function. Every merge is paid for by something, which
// bounds the bytes written: by many runs of like size, by garbage, or by the
// time that reads have wasted (see ReadCost). An idle store accepts a worse price.
const (
	// fanIn runs of like size are merged into one.
	fanIn = 6
	// A range delete takes as long to merge as this much of a table.
	deleteBytes = 512
	// Everything is merged once garbage is one part in so many of the store.
	busyGarbageParts, idleGarbageParts = 3, 12
	// Writers start to slow at the first figure, and all but stop at the second.
	slowRuns, stopRuns       = 30, 54
	slowGarbage, stopGarbage = 0.36, 0.46
)

// Plan returns the merge that is most worth doing, or nil.
func (s *Sizes) Plan(v *Survey, idle bool) *Job {
	if len(v.Tree.Runs) == 0 {
		return nil
	}
	if job := s.planLocalGarbage(v, idle); job != nil {
		return job
	}
	parts := int64(busyGarbageParts)
	if idle {
		parts = idleGarbageParts
	}
	if garbage := v.weightedGarbage(parts); garbage >= s.minGarbage(idle) && garbage >= v.Bytes()/parts {
		return s.planGarbage(v, parts)
	}
	if v.Deletes > s.maxDeletes() {
		return v.Tree.intoBase("range deletes", row.All)
	}
	if job := s.PlanTier(v.Tree, 0); job != nil {
		return job
	}
	runs := v.Tree.Runs
	if young := bytesIn(runs[:len(runs)-1], row.All); idle && young >= s.minGarbage(idle) && young >= v.TableBytes/4 {
		return v.Tree.intoBase("idle", row.All)
	}
	return nil
}

// planGarbage returns the job for a store of which one part in so many is garbage.
func (s *Sizes) planGarbage(v *Survey, parts int64) *Job {
	job, limitBytes := v.Tree.intoBase("garbage", row.All), max(s.StepBytes, v.Bytes()/12)
	if v.awaitsValues() {
		// Each job rewrites the tables again, so it takes enough values to be worth that.
		return v.vacating(job, ripeValueParts, max(limitBytes, 2*v.TableBytes))
	}
	return v.vacating(job, 2*parts, limitBytes)
}

// weightedGarbage returns what garbage counts for, in a rule that merges once it is one
// part in so many. Dead values count a third extra: emptying a value file holds its
// survivors twice until the whole job ends, so it must start sooner.
func (v *Survey) weightedGarbage(parts int64) int64 {
	rows, values := v.RowGarbage, v.ValueGarbage+v.ValueGarbage/3
	if v.awaitsRows() {
		rows += unripe(v.Lapsed, parts) - v.Lapsed
	}
	if v.awaitsValues() {
		values = unripe(v.ValueGarbage, parts)
	}
	return min(rows+values, v.Bytes()+v.ValueGarbage/3)
}

func (s *Sizes) minGarbage(idle bool) int64 {
	if idle {
		return max(s.MemtableBytes/64, 1)
	}
	return s.MemtableBytes
}

func (s *Sizes) maxDeletes() int { return int(s.MemtableBytes/512) + 8 }

// planLocalGarbage finds a span whose garbage outweighs its tables: after
// deletes that lie close together, or of large values.
func (s *Sizes) planLocalGarbage(v *Survey, idle bool) *Job {
	parts := int64(1)
	if idle {
		parts = 4
	}
	worth := func(garbage int64, span row.Span) bool {
		return garbage >= s.minGarbage(idle) && garbage*parts >= bytesIn(v.Tree.Runs, span)
	}
	for _, run := range v.Tree.Runs {
		for i := range run.Slices {
			if slice := &run.Slices[i]; worth(v.localGarbage(slice, parts), slice.Span) {
				return v.Tree.intoBase("local garbage", slice.Span)
			}
		}
		for _, deleted := range run.Deletes {
			if worth(deleted.Hides, deleted.Span) {
				return v.Tree.intoBase("local garbage", deleted.Span)
			}
		}
	}
	return nil
}

// PlanTier merges the newest runs, among those with IDs above newerThan, once
// together they are several times the size of the oldest of them.
func (s *Sizes) PlanTier(t *Tree, newerThan uint64) (job *Job) {
	var total int64
	for i, run := range t.Runs {
		if run.ID <= newerThan {
			break
		}
		size := max(bytesIn(t.Runs[i:i+1], row.All)+deleteBytes*int64(len(run.Deletes)), s.MemtableBytes/64)
		total += size
		alike := i+1 >= fanIn && 2*total >= (2*fanIn-1)*size
		if tooMany := job == nil && i+1 >= slowRuns-fanIn; alike || tooMany {
			job = &Job{Reason: "tier", Newest: t.Runs[0].ID, Oldest: run.ID, Span: row.All, Bytes: total}
		}
	}
	return job
}

// PlanEverything returns the job that leaves one run and no garbage in it, or nil
// for an empty tree. It vacates the value files with much garbage. With convert set
// it also brings every file to the store's present format and setting.
func (v *Survey) PlanEverything(convert bool) *Job {
	if len(v.Tree.Runs) == 0 {
		return nil
	}
	job := v.Tree.intoBase("compact", row.All)
	job.Thorough, job.Urgent, job.Converts = true, true, convert
	return v.vacating(job, 32, v.Bytes())
}

// intoBase returns the job that merges every run into the base, over span widened to whole base tables.
func (t *Tree) intoBase(reason string, span row.Span) *Job {
	base := t.Runs[len(t.Runs)-1]
	if edges := base.slicesIn(span); len(edges) > 0 {
		span = row.Span{Start: row.Min(span.Start, edges[0].Span.Start), End: row.Max(span.End, edges[len(edges)-1].Span.End)}
	}
	return &Job{Reason: reason, Newest: t.Runs[0].ID, Oldest: base.ID, Span: span, Bytes: bytesIn(t.Runs, span)}
}

// vacating adds to a job the value files that are at least one part in so many
// garbage, worst first. Their survivors are on disk twice until the job ends,
// so it takes only about limitBytes of them, and no more than half of the free
// space unless one file needs that.
func (v *Survey) vacating(job *Job, parts, limitBytes int64) *Job {
	files := slices.DeleteFunc(slices.Clone(v.Values), func(use ValueUse) bool {
		dense := use.garbage() == 0 || use.garbage() < use.Bytes/parts
		return dense && (!job.Converts || !use.OtherSetting || use.Pinned)
	})
	slices.SortStableFunc(files, func(a, b ValueUse) int {
		return cmp.Compare(float64(a.Live)/float64(a.Bytes), float64(b.Live)/float64(b.Bytes))
	})
	job.Vacate = make(map[uint64]bool)
	room := v.FreeBytes / 2
	for _, use := range files {
		room -= use.Live
		if room < 0 && len(job.Vacate) > 0 {
			job.Partial = true
			break
		}
		if limitBytes <= 0 {
			break
		}
		job.Vacate[use.Number] = true
		job.Bytes, limitBytes = job.Bytes+use.Live, limitBytes-use.Live
	}
	return job
}

// Pressure says how far merges have fallen behind, from 0 to 1.
func (s *Sizes) Pressure(v *Survey) float64 {
	runs := float64(len(v.Tree.Runs)-slowRuns) / (stopRuns - slowRuns)
	deletes := float64(v.Deletes)/float64(s.maxDeletes()) - 2
	// A small store may hold much garbage for its size, and still not much.
	share := float64(v.weightedGarbage(busyGarbageParts)) / float64(v.Bytes()+8*s.MemtableBytes)
	garbage := (share - slowGarbage) / (stopGarbage - slowGarbage)
	return min(max(runs, deletes, garbage, 0), 1)
}
