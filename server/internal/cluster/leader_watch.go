package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var (
	errRestored = fault.New(codes.Aborted, dreyv1.Reason_REASON_LAGGED,
		"this member fell behind and caught up from a snapshot; watch again, and read what was missed")
	errCutOff = fault.NotApplied("this member has lost touch with the leader; watch again, and read what was missed")
)

// leaderWatch tells who leads, and when clients' watches can no longer be trusted.
// The zero value knows of no leader.
type leaderWatch struct {
	leader  observable[raft.ServerID] // It is "" while no leader is known.
	watches observable[struct{}]      // It is set whenever a watcher may have missed a write.
}

func (w *leaderWatch) watchContext() context.Context {
	_, unchanged := w.watches.get()
	return unchanged
}

func (w *leaderWatch) endWatches(cause error) { w.watches.set(struct{}{}, cause) }

// follow keeps the leader up to date until the member stops. It ends the watches of
// a member that has long had no leader, which would otherwise look merely quiet.
func (w *leaderWatch) follow(r *raftNode, config *Config) {
	changes := make(chan raft.Observation, 1)
	r.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	// Polling measures the time without a leader. It also notices a leader that
	// steps down, of which Raft tells no observer.
	poll := time.Tick(config.ElectionTimeout / 5)
	for lastLed := time.Now(); ; {
		_, leader := r.LeaderWithID()
		if known, _ := w.leader.get(); known != leader {
			config.Logger.Info("the leader has changed", "leader", leader, "term", r.CurrentTerm())
			w.leader.set(leader, nil)
		}
		if leader != "" {
			lastLed = time.Now()
		} else if time.Since(lastLed) > config.leaderWait() {
			w.endWatches(errCutOff)
		}
		select {
		case <-changes:
		case <-poll:
		case <-r.running.Done():
			return
		}
	}
}

// observable is a value whose readers learn when it is next set. The zero value is
// ready for use.
type observable[T comparable] struct {
	mu        sync.Mutex
	value     T
	unchanged context.Context
	cancel    context.CancelCauseFunc
}

// get returns the value, and a context that the next set ends.
func (o *observable[T]) get() (value T, unchanged context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unchanged == nil {
		o.unchanged, o.cancel = context.WithCancelCause(context.Background())
	}
	return o.value, o.unchanged
}

// set replaces the value, and ends the readers' context with cause.
func (o *observable[T]) set(value T, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unchanged != nil {
		o.cancel(cause)
	}
	o.value, o.unchanged = value, nil
}
