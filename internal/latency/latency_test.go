package latency

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/vfs"
)

func TestSlowestLastsOneToTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		spend := func(d time.Duration) {
			defer m.Since(vfs.Uptime())
			time.Sleep(d)
		}
		want := func(total, slowest time.Duration) {
			t.Helper()
			if m.Total() != total || m.Slowest() != slowest {
				t.Errorf("the total is %v and the slowest %v, want %v and %v", m.Total(), m.Slowest(), total, slowest)
			}
		}
		want(0, 0)
		spend(3 * time.Second)
		spend(time.Second)
		time.Sleep(58 * time.Second)
		want(4*time.Second, 3*time.Second)
		time.Sleep(62 * time.Second)
		want(4*time.Second, 0)
		spend(time.Millisecond)
		want(4*time.Second+time.Millisecond, time.Millisecond)
	})
}
