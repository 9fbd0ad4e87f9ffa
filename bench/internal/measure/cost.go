// Package measure times work, and watches memory and disk while it runs.
package measure

import (
	"runtime"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Cost is what some work took. Allocations are those of the whole process, so
// they include a store's background work.
type Cost struct {
	Elapsed       time.Duration
	Bytes, Allocs uint64
}

// Add runs work and adds what it took.
func (c *Cost) Add(work func() error) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := work()
	c.Elapsed += time.Since(start)
	runtime.ReadMemStats(&after)
	c.Bytes += after.TotalAlloc - before.TotalAlloc
	c.Allocs += after.Mallocs - before.Mallocs
	return err
}

// Repeat runs op for at least d, and returns how often. It reads the clock only
// between batches, which grow until one takes about a hundredth of d.
func Repeat(d time.Duration, op func() error) (count int, err error) {
	start := time.Now()
	for batch, before := 1, time.Duration(0); before < d; {
		for range batch {
			if err := op(); err != nil {
				return count, err
			}
		}
		count += batch
		now := time.Since(start)
		if now-before < d/200 {
			batch *= 2
		}
		before = now
	}
	return count, nil
}

// Latencies holds durations to within 1%, in fixed memory. It belongs to one goroutine.
type Latencies struct{ histogram *hdrhistogram.Histogram }

const longestLatency = time.Hour

// NewLatencies returns an empty set.
func NewLatencies() Latencies { return Latencies{hdrhistogram.New(1, int64(longestLatency), 2)} }

// Record adds one duration.
func (l Latencies) Record(d time.Duration) {
	_ = l.histogram.RecordValue(int64(min(d, longestLatency))) // fails only out of range
}

// Merge adds all of other.
func (l Latencies) Merge(other Latencies) { l.histogram.Merge(other.histogram) }

// Count returns how many durations there are.
func (l Latencies) Count() int64 { return l.histogram.TotalCount() }

// Percentile returns the duration that p percent did not exceed.
func (l Latencies) Percentile(p float64) time.Duration {
	return time.Duration(l.histogram.ValueAtQuantile(p))
}
