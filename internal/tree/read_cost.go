package tree

import (
	"maps"
	"time"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// What a merge costs, to set against the time that reads waste without it.
const (
	mergeNanosPerByte = 1
	mergeFixedCost    = 2 * time.Millisecond
)

// readAmplification is the budget of the writes that reads may cause. A merge for their
// sake may rewrite so many bytes for each that it takes out of their way.
const readAmplification = 8

// ReadCost is the time that reads have wasted on extra runs and on dead rows. A
// merge is due once it would have paid for itself, if it is within the budget. The
// zero value has recorded nothing.
type ReadCost struct {
	// byRun is what merging the newer runs into each would have saved.
	byRun map[uint64]time.Duration
	// byTable is what merging everything into each base table would have saved.
	byTable map[*table.Table]time.Duration
}

// Add records time that was wasted near key, and returns the merge that is
// now due, or nil.
func (c *ReadCost) Add(v *Survey, key []byte, wasted time.Duration) *Job {
	t := v.Tree
	last := len(t.Runs) - 1
	if last < 0 || len(t.Runs[last].Slices) == 0 {
		return nil
	}
	if c.byRun == nil {
		c.byRun, c.byTable = map[uint64]time.Duration{}, map[*table.Table]time.Duration{}
	}
	base := t.Runs[last]
	i := min(base.firstEndingAfter(key), len(base.Slices)-1)
	read := base.Slices[i].Table
	c.byTable[read] += wasted
	span := base.partition(i)
	all, inTheWay := t.bytesOver(span, v.Now)
	if c.byTable[read] >= mergeCost(all) && all <= readAmplification*inTheWay {
		delete(c.byTable, read)
		return t.intoBase("reads", span)
	}

	var job *Job
	newer := bytesIn(t.Runs[:1], row.All)
	for i := 1; i < last; i++ {
		id, bytes := t.Runs[i].ID, newer+bytesIn(t.Runs[i:i+1], row.All)
		c.byRun[id] += wasted * time.Duration(i) / time.Duration(last)
		if c.byRun[id] >= mergeCost(bytes) && bytes <= readAmplification*newer {
			job = &Job{Reason: "reads", Newest: t.Runs[0].ID, Oldest: id, Span: row.All, Bytes: bytes}
		}
		newer = bytes
	}
	if job != nil {
		maps.DeleteFunc(c.byRun, func(id uint64, _ time.Duration) bool { return id >= job.Oldest })
	}
	return job
}

// Retain forgets the runs and tables that are no longer in t.
func (c *ReadCost) Retain(t *Tree) {
	if len(c.byTable)+len(c.byRun) == 0 {
		return
	}
	tables, runs := t.Tables(), map[uint64]bool{}
	for _, run := range t.Runs {
		runs[run.ID] = true
	}
	maps.DeleteFunc(c.byTable, func(t *table.Table, _ time.Duration) bool { return !tables[t] })
	maps.DeleteFunc(c.byRun, func(id uint64, _ time.Duration) bool { return !runs[id] })
}

func mergeCost(bytes int64) time.Duration {
	return mergeFixedCost + time.Duration(bytes*mergeNanosPerByte)
}

// partition returns the keys that belong to slice i when all are shared out.
func (r *Run) partition(i int) row.Span {
	span := row.All
	if i > 0 {
		span.Start = r.Slices[i-1].Span.End
	}
	if i < len(r.Slices)-1 {
		span.End = r.Slices[i].Span.End
	}
	return span
}

// bytesOver estimates the bytes in one base table's partition, and how many of those
// are young or garbage. It takes a young slice to be spread evenly over the base
// tables that it overlaps.
func (t *Tree) bytesOver(span row.Span, now int64) (all, inTheWay int64) {
	base := t.Runs[len(t.Runs)-1]
	for _, run := range t.Runs {
		for _, s := range run.slicesIn(span) {
			parts := int64(max(len(base.slicesIn(s.Span)), 1))
			all, inTheWay = all+s.Bytes()/parts, inTheWay+s.garbage(now)/parts
			if run != base {
				inTheWay += s.Bytes() / parts
			}
		}
	}
	return all, inTheWay
}
