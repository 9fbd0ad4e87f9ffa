package merge

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// Throttle slows writers by degrees when merges fall behind, and never stops
// them. Charge, Owed and Wait are for whoever holds the store's writer lock.
type Throttle struct {
	delayPerMiB atomic.Int64 // in nanoseconds
	waited      atomic.Int64
	owed        time.Duration
}

// set turns pressure, from 0 to 1, into a delay for each MiB: a millisecond at an
// eighth, and most of a second at the full.
func (t *Throttle) set(pressure float64) {
	t.delayPerMiB.Store(int64(float64(time.Millisecond) * 0.75 * (math.Exp2(10*pressure) - 1)))
}

// Charge adds the delay for bytes that were just committed.
func (t *Throttle) Charge(bytes int64) {
	if delay := t.delayPerMiB.Load(); delay > 0 {
		t.owed += time.Duration(float64(delay) * float64(bytes) / (1 << 20))
	}
}

// shortestNap is the least delay that is worth sleeping off.
const shortestNap = time.Millisecond

// Owed reports whether Wait may sleep.
func (t *Throttle) Owed() bool { return t.owed >= shortestNap }

// Wait sleeps off the delay in short naps. It forgives the rest once merges have
// caught up, or ctx has ended.
func (t *Throttle) Wait(ctx context.Context) {
	const longest = 10 * time.Millisecond
	for t.Owed() {
		if t.delayPerMiB.Load() == 0 || ctx.Err() != nil {
			t.owed = 0
			return
		}
		start := time.Now()
		time.Sleep(min(t.owed, longest))
		slept := time.Since(start)
		t.owed -= slept
		t.waited.Add(int64(slept))
	}
}

// Waited returns how long writers have slept in all.
func (t *Throttle) Waited() time.Duration { return time.Duration(t.waited.Load()) }
