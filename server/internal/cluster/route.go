package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var (
	errNoVote    = fault.NotApplied("this member has not finished joining a cluster, or was removed; see its log")
	errNoLeader  = fault.NotApplied("there is no leader; most of the members must be running and in touch")
	errNotLeader = fault.NotApplied("this member is not the leader")
	errBehind    = fault.NotApplied("this member is still catching up; try another")
	errNewLeader = status.Error(codes.Unavailable, "the leader changed during the call, which may or may not have been applied")
)

// errand is something that only the leader can do.
type errand struct {
	here  func(context.Context, *seat) error
	there func(context.Context, peerpb.PeerClient, grpc.CallOption) error
	// harmless errands may be repeated even if they may have been done.
	harmless bool
	// bulk errands take the connection for large writes.
	bulk bool
}

// runErrand has the leader do e, and waits out an election if need be.
func (n *Node) runErrand(ctx context.Context, e errand) error {
	for start := time.Now(); ; {
		reign, leader := n.reign.current()
		err := errNoLeader
		switch {
		case n.running.Err() != nil:
			return errStopping
		case !n.votes():
			err = errNoVote
		case string(leader) == n.config.Name:
			err = n.asLeader(func(s *seat) error { return e.here(ctx, s) })
		case leader != "":
			err = n.sendErrand(ctx, reign, string(leader), e)
		}
		if err == nil {
			return nil
		}
		if again := fault.IsNotApplied(err) || e.harmless && status.Code(err) == codes.Unavailable; !again || time.Since(start) > n.patience() {
			return err
		}
		select {
		case <-reign.Done():
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sendErrand gives up when the reign ends, since a lost leader may never answer.
func (n *Node) sendErrand(ctx, reign context.Context, leader string, e errand) error {
	sending, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign, cancel)()
	var reached peer.Peer // is set only if the call went out
	switch err := e.there(sending, n.peers.clientOn(channel{leader, e.bulk}), grpc.Peer(&reached)); {
	case err == nil || ctx.Err() != nil:
		return err
	case reached.Addr == nil:
		return fault.NotApplied("the leader cannot be reached: " + status.Convert(err).Message())
	case status.Code(err) == codes.Canceled:
		return errNewLeader
	default:
		return err
	}
}

func (n *Node) asLeader(do func(*seat) error) error {
	s := n.seat.Load()
	if s == nil || s.State() != raft.Leader {
		return errNotLeader
	}
	return do(s)
}

// Write commits a checked transaction, and reports whether its conditions held.
func (n *Node) Write(ctx context.Context, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	err = n.runErrand(ctx, errand{
		bulk: proto.Size(txn) >= bulkBytes,
		here: func(ctx context.Context, s *seat) (err error) {
			succeeded, err = n.write(ctx, s, txn)
			return err
		},
		there: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			response, err := leader.Write(ctx, txn, option)
			succeeded = response.GetSucceeded()
			return err
		},
	})
	return succeeded, err
}

// CatchUp waits until reads see every write that was acknowledged before the
// call. If they may also see keys whose time has come, it returns the leader's
// time. If stale, it only checks that this member has a vote.
func (n *Node) CatchUp(ctx context.Context, stale bool) (now time.Time, err error) {
	if stale {
		if !n.votes() {
			return time.Time{}, errNoVote
		}
		return time.Time{}, nil
	}
	return n.catchUp(ctx, peerpb.ReadIndexRequest_EXPIRY_REPORT)
}

// AwaitExpiry waits until reads see no key whose time had come at the call.
func (n *Node) AwaitExpiry(ctx context.Context) error {
	_, err := n.catchUp(ctx, peerpb.ReadIndexRequest_EXPIRY_AWAIT)
	return err
}

func (n *Node) catchUp(ctx context.Context, expiry peerpb.ReadIndexRequest_Expiry) (now time.Time, err error) {
	var read *peerpb.ReadIndexResponse
	err = n.runErrand(ctx, errand{
		harmless: true,
		here: func(ctx context.Context, s *seat) (err error) {
			read, err = n.prepareRead(ctx, s, expiry)
			return err
		},
		there: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) (err error) {
			read, err = leader.ReadIndex(ctx, &peerpb.ReadIndexRequest{Expiry: expiry}, option)
			return err
		},
	})
	if err != nil {
		return time.Time{}, err
	}
	if read.GetTime() != 0 {
		now = time.Unix(0, read.GetTime())
	}
	return now, n.awaitApplied(ctx, read.GetIndex())
}

// awaitApplied gives up on a member that is far behind, so that a client tries another.
func (n *Node) awaitApplied(ctx context.Context, index uint64) error {
	if n.State().Index >= index {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, n.patience())
	defer cancel()
	err := n.Await(waiting, index)
	if err != nil && ctx.Err() == nil {
		return errBehind
	}
	return err
}

// AddMember adds a member, or sets the address of one.
func (n *Node) AddMember(ctx context.Context, request *dreyv1.AddMemberRequest) error {
	return n.runErrand(ctx, errand{
		harmless: true,
		here:     func(ctx context.Context, s *seat) error { return n.add(ctx, s, request) },
		there: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			_, err := leader.AddMember(ctx, request, option)
			return err
		},
	})
}

// RemoveMember removes a member.
func (n *Node) RemoveMember(ctx context.Context, request *dreyv1.RemoveMemberRequest) error {
	return n.runErrand(ctx, errand{
		here: func(ctx context.Context, s *seat) error { return n.remove(ctx, s, request.GetName()) },
		there: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			_, err := leader.RemoveMember(ctx, request, option)
			return err
		},
	})
}
