package tree

import (
	"context"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Job is the one kind of merge: take runs adjacent in age, over one span of
// keys, and put the result in the place of the oldest.
//
// It goes from left to right in steps of bounded size. Each step is planned on
// the tree as it then is and installed by itself, so a job needs little spare
// disk, gives way to other work, and may be abandoned at any time.
type Job struct {
	Reason string
	// Newest and Oldest are the IDs of the first and the last run that it merges.
	Newest, Oldest uint64
	// Span is the keys that are left to do.
	Span row.Span
	// Vacate is the value files, by number, whose live values it moves out.
	Vacate map[uint64]bool
	// Partial is set if the disk has no room for it to vacate all that it should.
	Partial bool
	// Thorough makes it rewrite a table for any garbage at all.
	Thorough bool
	// Converts makes it rewrite all that is not in the present version of the format,
	// with the present setting for compression.
	Converts bool
	// Urgent lets it use every core. Otherwise it leaves half to readers and writers.
	Urgent bool
	// Bytes estimates how much it will write.
	Bytes int64
	// Copies is those that its installed steps have made.
	Copies Copies
}

// Done reports whether nothing is left to do.
func (j *Job) Done() bool { return j.Span.Empty() }

// split returns the runs with IDs from newest down to oldest, and those beneath them.
func (t *Tree) split(newest, oldest uint64) (merged, older []*Run) {
	from, to := 0, 0
	for i, run := range t.Runs {
		if run.ID > newest {
			from = i + 1
		}
		if run.ID >= oldest {
			to = i + 1
		}
	}
	return t.Runs[from:to], t.Runs[to:]
}

// Step is one written part of a job. Its output stands for the job's runs over
// its span.
type Step struct {
	Output
	// Newest and Oldest are those of the job.
	Newest, Oldest uint64
}

// Step writes the next part of a job, for Replace to install. It returns nil
// if the rest of the job turns out to need no work. The tree is a transaction's
// private one if store, which lies beneath it, is not nil.
func (c *Config) Step(ctx context.Context, t *Tree, job *Job, now int64, store *Tree) (*Step, error) {
	merged, older := t.split(job.Newest, job.Oldest)
	rewrite := Rewrite{Rows: new(Merged), Older: older, Now: now, Budget: c.StepBytes, Copies: job.Copies}
	if store != nil {
		rewrite.Older, rewrite.Private = slices.Concat(older, store.Runs), true
	} else {
		// Small value files are gathered up by whatever merge comes by.
		rewrite.Moves = func(from *blob.File, p blob.Pointer) bool {
			return job.Converts && isOldAndCompressed(from, p) || job.Vacate[from.Ref.Number] || from.Finished() && from.Size() < c.ValueFileBytes/32
		}
	}
	rewrite.Helpers = c.helpersFor(job)
	span, err := c.nextSpan(job, merged, now, store == nil && len(older) == 0)
	if err != nil || span.Empty() {
		return nil, err
	}
	rewrite.Rows.Reset(span)
	rewrite.Rows.AddRuns(merged, table.Strict)
	out, err := c.Write(ctx, rewrite)
	if err != nil {
		return nil, err
	}
	return &Step{Output: *out, Newest: job.Newest, Oldest: job.Oldest}, nil
}

func (s *Sizes) helpersFor(job *Job) int {
	switch {
	case len(job.Vacate) > 0: // whose time goes in values, by which no span is split
		return 0
	case job.Urgent:
		return s.Cores - 1
	}
	return s.Cores/2 - 1
}

// nextSpan returns the first part of a job's span that needs work. It passes
// over tables of the oldest run that the newer runs put nothing into, so data
// that arrives in order, in any number of places, is seldom rewritten.
func (c *Config) nextSpan(job *Job, merged []*Run, now int64, intoBase bool) (row.Span, error) {
	var oldest []Slice
	if last := len(merged) - 1; last >= 0 && merged[last].ID == job.Oldest {
		oldest, merged = merged[last].slicesIn(job.Span), merged[:last]
	}
	span, work, small := job.Span, false, 0
	for i := range oldest {
		s := &oldest[i]
		touched, err := touches(merged, s.Span.Intersect(span))
		if err == nil && !touched {
			touched, err = job.needsRewrite(s, now, intoBase)
		}
		if err == nil && !touched && job.Converts {
			touched, err = c.needsConverting(s.Table)
		}
		switch {
		case err != nil:
			return row.Span{}, err
		case touched:
			work = true
		case !c.sizeable(s):
			small++ // is taken along, and two are worth joining
		default:
			before := row.Span{Start: span.Start, End: s.Span.Start}
			if touched, err := touches(merged, before); work || small > 1 || touched || err != nil {
				return before, err
			}
			span.Start, small = s.Span.End, 0
		}
		if work && i >= maxLookAhead {
			return row.Span{Start: span.Start, End: row.Min(s.Span.End, span.End)}, nil
		}
	}
	if touched, err := touches(merged, span); work || small > 1 || touched || err != nil {
		return span, err
	}
	return row.Span{}, nil
}

// maxLookAhead bounds the slices examined for one step, which uses few of them.
const maxLookAhead = 32

// sizeable reports whether a slice is worth a file of its own.
func (s *Sizes) sizeable(slice *Slice) bool {
	return slice.part(slice.Table.RowBytes) >= s.MemtableBytes/8
}

// touches reports whether any of the runs has a row or a range delete in span.
func touches(runs []*Run, span row.Span) (bool, error) {
	if span.Empty() {
		return false, nil
	}
	var rows runIterator
	for _, run := range runs {
		if len(run.deletesIn(span)) > 0 {
			return true, nil
		}
		rows.reset(run.slicesIn(span), table.Lazy)
		if r := rows.SeekGE(span.Start); r != nil && row.Less(r.Key, span.End) || rows.Err() != nil {
			return true, rows.Err()
		}
	}
	return false, nil
}

// needsRewrite reports whether the job has a reason to rewrite a slice by itself.
func (j *Job) needsRewrite(s *Slice, now int64, intoBase bool) (bool, error) {
	if intoBase {
		garbage := s.garbage(now)
		if s.Share < 1 || garbage > 0 && (j.Thorough || garbage >= s.Bytes()/16) {
			return true, nil
		}
	}
	if len(j.Vacate) == 0 {
		return false, nil
	}
	refs, err := s.Table.ValueRefs()
	for file := range refs {
		if j.Vacate[file] {
			return true, nil
		}
	}
	return false, err
}
