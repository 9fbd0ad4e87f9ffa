package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// peerService answers the other members. It passes nothing on, so no call can
// go round in a circle.
type peerService struct {
	peerpb.UnimplementedPeerServer
	local      *localMember
	peers      *peers
	joiner     *joiner
	leader     *leader
	membership *membership

	forwardedBytes atomic.Int64 // It counts the writes in flight that others have passed on.
}

func newPeerServer(service *peerService) *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(data.MaxMessageBytes+1<<10), // A single write has grown into a transaction.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
		grpc.WaitForHandlers(true))
	peerpb.RegisterPeerServer(server, service)
	return server
}

func (p *peerService) Hello(_ context.Context, card *peerpb.Card) (*peerpb.Card, error) {
	if card.GetCluster() != "" {
		p.joiner.noteClusterMember(card.GetName())
	}
	if p.local.addressOf(card.GetName()) != "" {
		p.peers.note(card.GetName(), card)
	}
	return p.local.card(), nil
}

func (p *peerService) Admit(ctx context.Context, card *peerpb.Card) (*peerpb.Card, error) {
	err := p.local.asLeader(func(r *raftNode) error { return p.membership.admit(ctx, r, card) })
	return p.local.card(), err
}

func (p *peerService) ReadIndex(ctx context.Context, request *peerpb.ReadIndexRequest) (response *peerpb.ReadIndexResponse, err error) {
	err = p.local.asLeader(func(r *raftNode) (err error) {
		response, err = p.leader.prepareRead(ctx, r, request.GetExpiry())
		return fault.Status(err)
	})
	return response, err
}

func (p *peerService) Write(ctx context.Context, txn *dreyv1.TxnRequest) (*dreyv1.TxnResponse, error) {
	if err := data.CheckTxn(txn); err != nil {
		return nil, err
	}
	response := new(dreyv1.TxnResponse)
	return response, p.takeWrite(txn, func(r *raftNode) (err error) {
		response.Succeeded, err = p.leader.write(ctx, r, txn)
		return err
	})
}

func (p *peerService) Increment(ctx context.Context, request *dreyv1.IncrementRequest) (*dreyv1.IncrementResponse, error) {
	if err := data.CheckIncrement(request); err != nil {
		return nil, err
	}
	response := new(dreyv1.IncrementResponse)
	return response, p.takeWrite(request, func(r *raftNode) (err error) {
		response.Value, err = p.leader.increment(ctx, r, request)
		return err
	})
}

func (p *peerService) SetHistory(_ context.Context, request *dreyv1.SetHistoryRequest) (*dreyv1.SetHistoryResponse, error) {
	if err := data.CheckSetHistory(request); err != nil {
		return nil, err
	}
	return new(dreyv1.SetHistoryResponse), p.takeWrite(request, func(r *raftNode) error { return p.leader.setHistory(r, request) })
}

// takeWrite makes a write that was passed on, and charges for it meanwhile. The sender
// stops charging when its client gives up, but the write stays here until it is applied.
func (p *peerService) takeWrite(request proto.Message, write func(*raftNode) error) error {
	const callBytes = 8 << 10
	bytes := int64(proto.Size(request)) + callBytes
	defer p.forwardedBytes.Add(-bytes)
	if limit := p.local.config.ForwardedBytes; p.forwardedBytes.Add(bytes)-bytes >= limit {
		return status.Errorf(codes.ResourceExhausted,
			"the leader is at its limit of %d bytes in flight from other members; try again later, or raise --max-bytes", limit)
	}
	return fault.Status(p.local.asLeader(write))
}

func (p *peerService) AddMember(ctx context.Context, request *dreyv1.AddMemberRequest) (*dreyv1.AddMemberResponse, error) {
	return new(dreyv1.AddMemberResponse), p.local.asLeader(func(r *raftNode) error { return p.membership.add(ctx, r, request) })
}

func (p *peerService) RemoveMember(ctx context.Context, request *dreyv1.RemoveMemberRequest) (*dreyv1.RemoveMemberResponse, error) {
	return new(dreyv1.RemoveMemberResponse), p.local.asLeader(func(r *raftNode) error { return p.membership.remove(ctx, r, request.GetName()) })
}

func (p *peerService) Hash(request *peerpb.HashRequest, stream grpc.ServerStreamingServer[peerpb.HashResponse]) error {
	return fault.Status(serveHash(p.local.replica, request.GetLane(), stream))
}
