package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/peerpb"
)

// Keys lapse by the time in the log, which only an entry moves. While keys are
// lapsing and nobody writes, the leader therefore adds entries that hold nothing
// but its time, called ticks. A read waits for a tick only if it would otherwise
// show a key whose time has come by the leader's clock.

// tickPeriod is the least time between the ticks that reads ask for, and how old
// the log's time must be before the leader adds one by itself.
const tickPeriod = 250 * time.Millisecond

// tickLimiter has reads share their ticks, and spaces those out.
type tickLimiter struct {
	turn chan struct{} // Whoever has sent to it may use next.
	next time.Time
}

func newTickLimiter() *tickLimiter { return &tickLimiter{turn: make(chan struct{}, 1)} }

// await returns once done reports true, or tick has been called in its place.
func (t *tickLimiter) await(ctx context.Context, done func() bool, tick func() error) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !done() && !sleep(ctx, time.Until(t.next)) {
		return ctx.Err()
	}
	if done() {
		return nil
	}
	t.next = time.Now().Add(tickPeriod)
	return tick()
}

// awaitTick waits until the log has an entry of the current term whose time is
// not before at.
func (l *leader) awaitTick(ctx context.Context, r *raftNode, at time.Time) error {
	logged := func() bool {
		state := l.local.replica.State()
		return state.Term == r.CurrentTerm() && !state.Time().Before(at)
	}
	if logged() {
		return nil
	}
	return l.ticks.await(ctx, logged, func() error { return r.commit(new(peerpb.Entry)) })
}

// moveTime lets keys lapse, and receipts and history age, while nobody writes.
func (l *leader) moveTime(r *raftNode) {
	if r.State() != raft.Leader {
		return
	}
	state, now, entry := l.local.replica.State(), time.Now(), new(peerpb.Entry)
	switch generation := state.NextGeneration(); {
	case state.Term != r.CurrentTerm():
	case generation > 0:
		entry.Kind = &peerpb.Entry_Generation{Generation: generation}
	case !state.ExpiryDue(now) && !state.TrimDue(now) || now.Sub(state.Time()) < tickPeriod:
		return
	}
	_ = r.commit(entry) // If that fails, it is for the next leader to do.
}
