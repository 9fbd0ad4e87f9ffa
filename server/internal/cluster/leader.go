package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// leader does what only the leader of a cluster can. Each method fails with
// errNotLeader, or an error of Raft's, if the member has been deposed.
type leader struct {
	local *localMember
	watch *leaderWatch
	ticks *tickLimiter
}

func newLeader(local *localMember, watch *leaderWatch) *leader {
	return &leader{local: local, watch: watch, ticks: newTickLimiter()}
}

// write commits a transaction. Once that is proposed, it waits for the outcome even
// after ctx has ended: Raft holds the bytes until then, so they must stay charged
// to the call.
func (l *leader) write(ctx context.Context, r *raftNode, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	encoded, err := proto.Marshal(txn)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return false, err
	}
	var last raft.ApplyFuture
	for entry := range replica.Entries(encoded) {
		last, err = r.propose(entry)
		if err != nil {
			return false, err
		}
	}
	if err := r.await(last); err != nil {
		return false, err
	}
	outcome := last.Response().(replica.Outcome)
	return outcome.Succeeded, outcome.Err
}

// increment is write for an increment.
func (l *leader) increment(ctx context.Context, r *raftNode, request *dreyv1.IncrementRequest) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	outcome := r.apply(&peerpb.Entry{Kind: &peerpb.Entry_Increment{Increment: request}})
	return outcome.Value, outcome.Err
}

// setHistory commits a period of history.
func (l *leader) setHistory(r *raftNode, request *dreyv1.SetHistoryRequest) error {
	return r.commit(&peerpb.Entry{Kind: &peerpb.Entry_History{History: int64(request.GetPeriod().AsDuration())}})
}

// readIndex returns an index that covers every acknowledged write.
func (l *leader) readIndex(ctx context.Context, r *raftNode) (uint64, error) {
	// A new leader knows what is committed only once an entry of its own is. From
	// then on Raft adds no entries that the replica is not shown.
	term := r.CurrentTerm()
	if err := l.awaitTick(ctx, r, time.Time{}); err != nil {
		return 0, err
	}
	index := r.CommitIndex()
	if err := l.confirmLeadership(ctx, r, term); err != nil {
		return 0, err
	}
	return index, l.local.replica.Await(ctx, index)
}

// prepareRead is readIndex for a read that keys may lapse under.
func (l *leader) prepareRead(ctx context.Context, r *raftNode, expiry peerpb.ReadIndexRequest_Expiry) (*peerpb.ReadIndexResponse, error) {
	now := time.Now()
	if _, err := l.readIndex(ctx, r); err != nil {
		return nil, err
	}
	// The index and the time come from one state, which may be past the read index.
	state := l.local.replica.State()
	var err error
	switch {
	case !state.ExpiryDue(now) || !state.Time().Before(now):
		return &peerpb.ReadIndexResponse{Index: state.Index}, nil
	case expiry == peerpb.ReadIndexRequest_EXPIRY_REPORT:
		return &peerpb.ReadIndexResponse{Index: state.Index, Time: now.UnixNano()}, nil
	case expiry == peerpb.ReadIndexRequest_EXPIRY_AWAIT:
		err = l.awaitTick(ctx, r, now)
	default:
		// The caller cannot look at its own keys, so each of its reads would wait.
		err = r.commit(new(peerpb.Entry))
	}
	return &peerpb.ReadIndexResponse{Index: l.local.replica.State().Index}, err
}

// confirmLeadership waits until it is sure that nobody had a later term at the call.
func (l *leader) confirmLeadership(ctx context.Context, r *raftNode, term uint64) error {
	_, sameLeader := l.watch.leader.get()
	round := r.transport.rounds.Add(1)
	r.VerifyLeader() // This only has heartbeats sent at once.
	for {
		answered := r.transport.answered.Next()
		if r.State() != raft.Leader || r.CurrentTerm() != term {
			return errNotLeader
		}
		if r.transport.hasQuorum(raft.ServerID(l.local.config.Name), r.voters(), term, round) {
			return nil
		}
		select {
		case <-answered:
		case <-sameLeader.Done():
			return errNotLeader
		case <-l.local.running.Done():
			return errStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// resign transfers the leadership, if this member has it and another could take it.
func (l *leader) resign() {
	r, config := l.local.raft.Load(), &l.local.config
	if r == nil || r.running.Err() != nil || r.State() != raft.Leader || len(r.voters()) < 2 {
		return
	}
	// Raft would wait for as long as it takes to dial a successor that is down.
	result := make(chan error, 1)
	go func() { result <- r.await(r.LeadershipTransfer()) }()
	err := context.DeadlineExceeded
	select {
	case err = <-result:
	case <-time.After(min(2*config.ElectionTimeout, 2*time.Second)):
	}
	if err != nil {
		config.Logger.Warn("cannot hand over the lead", "error", status.Convert(err).Message())
	}
}
