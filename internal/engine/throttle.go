package engine

import (
	"math"
	"time"
)

// delayPerMiB turns pressure into a delay: a millisecond at an eighth, and a
// second at the full.
func delayPerMiB(pressure float64) time.Duration {
	return time.Duration(float64(time.Millisecond) * 0.75 * (math.Exp2(10*pressure) - 1))
}

// owe charges the writer for bytes that the merges, being behind, must yet move.
func (e *Engine) owe(bytes int64) {
	if delay := e.settler.delayPerMiB.Load(); delay > 0 {
		e.debt += time.Duration(float64(delay) * float64(bytes) / (1 << 20))
	}
}

// payDebt sleeps off the debt in short naps, and forgives it once the merges
// have caught up. Writers so slow down by degrees, and never stop.
func (e *Engine) payDebt() {
	const shortest, longest = time.Millisecond, 10 * time.Millisecond
	for e.debt >= shortest {
		if e.settler.delayPerMiB.Load() == 0 || e.closing.Load() {
			e.debt = 0
			return
		}
		start := time.Now()
		time.Sleep(min(e.debt, longest))
		slept := time.Since(start)
		e.debt -= slept
		e.counters.slowed.Add(int64(slept))
	}
}
