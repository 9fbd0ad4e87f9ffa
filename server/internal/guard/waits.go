package guard

import (
	"context"
	"sync"
	"time"
)

// waits is the calls that are waiting for their clients. A timer for each would
// be simpler, but setting one may wake a thread, which is dear beside a Get.
type waits struct {
	mu    sync.Mutex
	until map[*call]time.Time
}

func (w *waits) begin(c *call, allowance time.Duration) {
	until := time.Now().Add(allowance)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.until[c] = until
}

func (w *waits) end(c *call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.until, c)
}

// endOverdue ends the calls that have waited too long, until ctx ends.
func (w *waits) endOverdue(ctx context.Context, period time.Duration) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			for _, c := range w.overdue() {
				c.endStalled()
			}
		case <-ctx.Done():
			return
		}
	}
}

func (w *waits) overdue() (calls []*call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for c, until := range w.until {
		if now.After(until) {
			calls = append(calls, c)
		}
	}
	return calls
}
