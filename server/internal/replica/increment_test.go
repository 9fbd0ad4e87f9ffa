package replica

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func (l *leader) increment(request *dreyv1.IncrementRequest) *raft.Log {
	return l.add(&peerpb.Entry{Kind: &peerpb.Entry_Increment{Increment: request}})
}

func TestRepeatedIncrementGetsItsFirstAnswer(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	r.Apply(l.write(claim("text", []byte("ten"), 0)))
	for i, c := range []struct {
		key   string
		delta int64
		want  Outcome
	}{
		{"n", 0, Outcome{Succeeded: true}},
		{"n", -5, Outcome{Succeeded: true, Value: -5}},
		{"n", math.MinInt64, Outcome{Err: data.ErrOverflow}},
		{"text", 1, Outcome{Err: data.ErrNotInteger}},
	} {
		id := &dreyv1.WriteId{Lane: bytes.Repeat([]byte{1}, data.LaneBytes), Sequence: uint64(i + 1)}
		wantOutcome(t, r, l.increment(&dreyv1.IncrementRequest{Key: []byte(c.key), Delta: c.delta, Id: id}), c.want)
		// This one would succeed, and with another answer, if it were applied.
		wantOutcome(t, r, l.increment(&dreyv1.IncrementRequest{Key: []byte("n"), Delta: 1, Id: id}), c.want)
	}
}

// Within one batch the store's clock stands still, and the counter must lapse all the same.
func TestCounterLapsesByTheLogsTime(t *testing.T) {
	single, l := open(t, ""), newLeader(t)
	for _, want := range []int64{1, 2, 3, 1, 2, 3, 1} {
		entry := l.increment(&dreyv1.IncrementRequest{Key: []byte("n"), Delta: 1, Ttl: durationpb.New(3 * time.Second)})
		wantOutcome(t, single, entry, Outcome{Succeeded: true, Value: want})
		l.now = l.now.Add(time.Second)
	}
	batched := open(t, "")
	batched.ApplyBatch(l.log)
	if !bytes.Equal(snapshotOf(t, single), snapshotOf(t, batched)) || !single.State().ExpiryDue(l.now.Add(2*time.Second)) {
		t.Fatal("the replicas differ, or do not know that a key will lapse")
	}
}

func TestLevelLastsAndAHigherOneStopsTheReplica(t *testing.T) {
	first, second, l := open(t, ""), open(t, ""), newLeader(t)
	first.Apply(l.add(&peerpb.Entry{Kind: &peerpb.Entry_Level{Level: Level}}))
	must(t, restore(second, snapshotOf(t, first)))
	if level := second.State().Level; level != Level {
		t.Errorf("the level after a restore is %d", level)
	}
	wantOutcome(t, second, l.add(&peerpb.Entry{Kind: &peerpb.Entry_Level{Level: Level + 1}}), Outcome{Err: ErrFailed})
}
