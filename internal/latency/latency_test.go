package latency

import (
	"testing"
	"time"
)

func TestSlowestLastsOneToTwoMinutes(t *testing.T) {
	var m Meter
	var now time.Duration
	spend := func(d time.Duration) {
		m.record(now, now+d)
		now += d
	}
	want := func(total, slowest time.Duration) {
		t.Helper()
		if m.Total() != total || m.slowestAt(now) != slowest {
			t.Errorf("the total is %v and the slowest %v, want %v and %v", m.Total(), m.slowestAt(now), total, slowest)
		}
	}
	want(0, 0)
	spend(3 * time.Second)
	spend(time.Second)
	now += 58 * time.Second
	want(4*time.Second, 3*time.Second)
	now += 62 * time.Second
	want(4*time.Second, 0)
	spend(time.Millisecond)
	want(4*time.Second+time.Millisecond, time.Millisecond)
}
