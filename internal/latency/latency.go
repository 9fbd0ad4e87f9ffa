// Package latency measures how long something takes, without a lock.
package latency

import (
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/vfs"
)

// Meter adds up durations, and remembers the longest of late. The zero value is
// ready, and any number of goroutines may use it.
type Meter struct {
	total atomic.Int64
	// slowest has a peak for the even minutes, and one for the odd.
	slowest [2]atomic.Int64
}

// A peak is a minute of [vfs.Uptime], and in its low bits the microseconds of the
// longest duration that ended then.
type peak int64

const microsecondBits = 36

func minuteOf(uptime time.Duration) int64 { return int64(uptime / time.Minute) }

func newPeak(minute int64, took time.Duration) peak {
	return peak(minute<<microsecondBits | min(took.Microseconds(), 1<<microsecondBits-1))
}

func (p peak) minute() int64 { return int64(p >> microsecondBits) }
func (p peak) took() time.Duration {
	return time.Duration(p&(1<<microsecondBits-1)) * time.Microsecond
}

// Since records the time since a reading of [vfs.Uptime].
func (m *Meter) Since(start time.Duration) { m.record(start, vfs.Uptime()) }

func (m *Meter) record(start, end time.Duration) {
	m.total.Add(int64(end - start))
	p := newPeak(minuteOf(end), end-start)
	slowest := &m.slowest[p.minute()&1]
	for {
		old := peak(slowest.Load())
		if old.minute() == p.minute() && old >= p || slowest.CompareAndSwap(int64(old), int64(p)) {
			return
		}
	}
}

// Total returns the sum of all durations.
func (m *Meter) Total() time.Duration { return time.Duration(m.total.Load()) }

// Slowest returns the longest duration that ended in this minute or the one before.
func (m *Meter) Slowest() time.Duration { return m.slowestAt(vfs.Uptime()) }

func (m *Meter) slowestAt(uptime time.Duration) (slowest time.Duration) {
	minute := minuteOf(uptime)
	for i := range m.slowest {
		if p := peak(m.slowest[i].Load()); p.minute() >= minute-1 && p.minute() <= minute {
			slowest = max(slowest, p.took())
		}
	}
	return slowest
}
