package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// await waits for a future, which Raft may never resolve once it is stopping.
func (n *Node) await(future raft.Future) error {
	resolved := make(chan error, 1)
	go func() { resolved <- future.Error() }()
	var err error
	select {
	case err = <-resolved:
	case <-n.running.Done():
		err = raft.ErrRaftShutdown
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return fault.NotApplied(err.Error()) // it never entered the log
	}
	return status.Errorf(codes.Unavailable, "%v; the call may or may not have been applied", err)
}

// propose puts an entry in the log, with the leader's time.
func (s *seat) propose(entry *peerpb.Entry) (raft.ApplyFuture, error) {
	entry.Time = time.Now().UnixNano()
	encoded, err := proto.Marshal(entry)
	if err != nil {
		return nil, err
	}
	return s.Apply(encoded, 0), nil
}

// write goes on after ctx has ended. Raft holds the bytes until then, and so
// they must stay charged to the call.
func (n *Node) write(ctx context.Context, s *seat, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	encoded, err := proto.Marshal(txn)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return false, err
	}
	var last raft.ApplyFuture
	for entry := range replica.Entries(encoded) {
		if last, err = s.propose(entry); err != nil {
			return false, err
		}
	}
	if err := n.await(last); err != nil {
		return false, err
	}
	outcome := last.Response().(replica.Outcome)
	return outcome.Succeeded, outcome.Err
}

// mark commits an entry that changes no key, and returns its index.
func (n *Node) mark(s *seat, entry *peerpb.Entry) (uint64, error) {
	future, err := s.propose(entry)
	if err == nil {
		err = n.await(future)
	}
	if err != nil {
		return 0, err
	}
	return future.Index(), future.Response().(replica.Outcome).Err
}

// readIndex returns an index that covers every acknowledged write.
func (n *Node) readIndex(ctx context.Context, s *seat) (uint64, error) {
	// A new leader knows what is committed only once an entry of its own is. From
	// then on Raft adds no entries that the replica is not shown.
	term := s.CurrentTerm()
	if err := n.awaitTick(ctx, s, time.Time{}); err != nil {
		return 0, err
	}
	index := s.CommitIndex()
	if err := n.confirmLead(ctx, s, term); err != nil {
		return 0, err
	}
	return index, n.Await(ctx, index)
}

// prepareRead is readIndex for a read that keys may lapse under.
func (n *Node) prepareRead(ctx context.Context, s *seat, expiry peerpb.ReadIndexRequest_Expiry) (*peerpb.ReadIndexResponse, error) {
	now := time.Now()
	if _, err := n.readIndex(ctx, s); err != nil {
		return nil, err
	}
	// The index and the time come from one state, which may be past the read index.
	state := n.State()
	var err error
	switch {
	case !state.ExpiryDue(now) || !state.Time().Before(now):
		return &peerpb.ReadIndexResponse{Index: state.Index}, nil
	case expiry == peerpb.ReadIndexRequest_EXPIRY_REPORT:
		return &peerpb.ReadIndexResponse{Index: state.Index, Time: now.UnixNano()}, nil
	case expiry == peerpb.ReadIndexRequest_EXPIRY_AWAIT:
		err = n.awaitTick(ctx, s, now)
	default:
		// The caller cannot look at its own keys, so each of its reads would wait.
		_, err = n.mark(s, new(peerpb.Entry))
	}
	return &peerpb.ReadIndexResponse{Index: n.State().Index}, err
}

// confirmLead waits until it is sure that nobody had a later term at the call.
func (n *Node) confirmLead(ctx context.Context, s *seat, term uint64) error {
	reign, _ := n.reign.current()
	mark := s.transport.marks.Add(1)
	s.VerifyLeader() // only to have heartbeats sent now
	for {
		answered := s.transport.answered.Next()
		if s.State() != raft.Leader || s.CurrentTerm() != term {
			return errNotLeader
		}
		if s.transport.backed(raft.ServerID(n.config.Name), s.voters(), term, mark) {
			return nil
		}
		select {
		case <-answered:
		case <-reign.Done():
			return errNotLeader
		case <-n.running.Done():
			return errStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
