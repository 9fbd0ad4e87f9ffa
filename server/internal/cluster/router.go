package cluster

import (
	"context"
	"time"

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
	errStopping  = fault.NotApplied("this member is stopping")
	errNoVote    = fault.NotApplied("this member has not finished joining a cluster, or was removed; see its log")
	errNoLeader  = fault.NotApplied("there is no leader; most of the members must be running and in touch")
	errNotLeader = fault.NotApplied("this member is not the leader")
	errBehind    = fault.NotApplied("this member is still catching up; try another")
	errNewLeader = status.Error(codes.Unavailable, "the leader changed during the call, which may or may not have been applied")
)

// router has the leader do a call, whichever member that is.
type router struct {
	local      *localMember
	peers      *peers
	watch      *leaderWatch
	leader     *leader
	membership *membership
	upgrader   *upgrader
}

// leaderCall is a call that only the leader can do, in its two forms.
type leaderCall struct {
	local  func(context.Context, *raftNode) error
	remote func(context.Context, peerpb.PeerClient, grpc.CallOption) error
	// An idempotent call is repeated even if it may have been done.
	idempotent bool
	// A bulk call takes the connection for large writes.
	bulk bool
}

// route has the leader do a call, and waits out an election if need be.
func (rt *router) route(ctx context.Context, call leaderCall) error {
	for start := time.Now(); ; {
		leader, sameLeader := rt.watch.leader.get()
		err := errNoLeader
		switch {
		case rt.local.running.Err() != nil:
			return errStopping
		case !rt.local.hasVote():
			err = errNoVote
		case string(leader) == rt.local.config.Name:
			err = rt.local.asLeader(func(r *raftNode) error { return call.local(ctx, r) })
		case leader != "":
			err = rt.forward(ctx, sameLeader, string(leader), call)
		}
		if err == nil {
			return nil
		}
		repeatable := fault.IsNotApplied(err) || call.idempotent && status.Code(err) == codes.Unavailable
		if !repeatable || time.Since(start) > rt.local.config.leaderWait() {
			return err
		}
		select {
		case <-sameLeader.Done():
		case <-time.After(25 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// forward gives up when sameLeader ends, since a lost leader may never answer.
func (rt *router) forward(ctx, sameLeader context.Context, leader string, call leaderCall) error {
	sending, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(sameLeader, cancel)()
	var reached peer.Peer // gRPC sets it only if the call went out.
	switch err := call.remote(sending, rt.peers.clientOn(channel{leader, call.bulk}), grpc.Peer(&reached)); {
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

// Write commits a checked transaction, and reports whether its conditions held.
func (rt *router) Write(ctx context.Context, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	err = rt.route(ctx, leaderCall{
		bulk: proto.Size(txn) >= bulkBytes,
		local: func(ctx context.Context, r *raftNode) (err error) {
			succeeded, err = rt.leader.write(ctx, r, txn)
			return err
		},
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			response, err := leader.Write(ctx, txn, option)
			succeeded = response.GetSucceeded()
			return err
		},
	})
	return succeeded, err
}

// Increment commits a checked increment, and returns the new number.
func (rt *router) Increment(ctx context.Context, request *dreyv1.IncrementRequest) (value int64, err error) {
	if err := rt.needLevel(ctx, 1); err != nil {
		return 0, err
	}
	err = rt.route(ctx, leaderCall{
		bulk: proto.Size(request) >= bulkBytes,
		local: func(ctx context.Context, r *raftNode) (err error) {
			value, err = rt.leader.increment(ctx, r, request)
			return err
		},
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			response, err := leader.Increment(ctx, request, option)
			value = response.GetValue()
			return err
		},
	})
	return value, err
}

// SetHistory commits a checked period of history.
func (rt *router) SetHistory(ctx context.Context, request *dreyv1.SetHistoryRequest) error {
	if err := rt.needLevel(ctx, 1); err != nil {
		return err
	}
	return rt.route(ctx, leaderCall{
		local: func(_ context.Context, r *raftNode) error { return rt.leader.setHistory(r, request) },
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			_, err := leader.SetHistory(ctx, request, option)
			return err
		},
	})
}

// needLevel fails unless the log may have entries of a level. A level never falls, so
// what this member has applied holds for any later leader.
func (rt *router) needLevel(ctx context.Context, level uint32) error {
	if rt.local.replica.State().Level >= level {
		return nil
	}
	if _, err := rt.CatchUp(ctx, false); err != nil {
		return err
	}
	return rt.upgrader.await(ctx, level)
}

// CatchUp waits until reads see every write that was acknowledged before the
// call. If they may also see keys whose time has come, it returns the leader's
// time. If stale, it only checks that this member has a vote.
func (rt *router) CatchUp(ctx context.Context, stale bool) (now time.Time, err error) {
	if stale {
		if !rt.local.hasVote() {
			return time.Time{}, errNoVote
		}
		return time.Time{}, nil
	}
	return rt.catchUp(ctx, peerpb.ReadIndexRequest_EXPIRY_REPORT)
}

// AwaitExpiry waits until reads see no key whose time had come at the call.
func (rt *router) AwaitExpiry(ctx context.Context) error {
	_, err := rt.catchUp(ctx, peerpb.ReadIndexRequest_EXPIRY_AWAIT)
	return err
}

func (rt *router) catchUp(ctx context.Context, expiry peerpb.ReadIndexRequest_Expiry) (now time.Time, err error) {
	var read *peerpb.ReadIndexResponse
	err = rt.route(ctx, leaderCall{
		idempotent: true,
		local: func(ctx context.Context, r *raftNode) (err error) {
			read, err = rt.leader.prepareRead(ctx, r, expiry)
			return err
		},
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) (err error) {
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
	return now, rt.awaitApplied(ctx, read.GetIndex())
}

// awaitApplied gives up on a member that is far behind, so that a client tries another.
func (rt *router) awaitApplied(ctx context.Context, index uint64) error {
	if rt.local.replica.State().Index >= index {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, rt.local.config.leaderWait())
	defer cancel()
	err := rt.local.replica.Await(waiting, index)
	if err != nil && ctx.Err() == nil {
		return errBehind
	}
	return err
}

// AddMember adds a member, or sets the address of one.
func (rt *router) AddMember(ctx context.Context, request *dreyv1.AddMemberRequest) error {
	return rt.route(ctx, leaderCall{
		idempotent: true,
		local:      func(ctx context.Context, r *raftNode) error { return rt.membership.add(ctx, r, request) },
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			_, err := leader.AddMember(ctx, request, option)
			return err
		},
	})
}

// RemoveMember removes a member.
func (rt *router) RemoveMember(ctx context.Context, request *dreyv1.RemoveMemberRequest) error {
	return rt.route(ctx, leaderCall{
		local: func(ctx context.Context, r *raftNode) error { return rt.membership.remove(ctx, r, request.GetName()) },
		remote: func(ctx context.Context, leader peerpb.PeerClient, option grpc.CallOption) error {
			_, err := leader.RemoveMember(ctx, request, option)
			return err
		},
	})
}
