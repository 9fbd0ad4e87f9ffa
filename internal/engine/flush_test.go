package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
)

func TestAFlushSeldomPollsAWriterThatStaysOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := openNew(t)
		putAll(t, e, row.Never, "a")
		putAll(t, e, row.Never, "b")
		txn, err := e.Begin(Write)
		parttest.Must(t, err)
		polls, longest := 0, time.Duration(0)
		for start := time.Now(); time.Since(start) < time.Minute; polls++ {
			_, wait, err := e.flusher.step(t.Context())
			parttest.Must(t, err)
			if polls > 0 { // The first wait is for the memtable to grow old.
				longest = max(longest, wait)
			}
			time.Sleep(wait)
		}
		parttest.Must(t, txn.Rollback())
		if polls > 100 || longest > time.Second {
			t.Errorf("it polled %d times in a minute, and waited up to %v", polls, longest)
		}
		flushed, _, err := e.flusher.step(t.Context())
		parttest.Must(t, err)
		parttest.Equal(t, "flushed", flushed, true)
	})
}
