package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// peers is the connections to the other members, and what they last said.
type peers struct {
	node *Node

	mu    sync.Mutex
	conns map[channel]*grpc.ClientConn
	heard map[string]hearsay
}

type hearsay struct {
	card      *peerpb.Card
	reachable bool
}

// channel names one of the two gRPC connections to a member. Large writes have
// their own, so that on a slow link no other call waits behind them.
type channel struct {
	member string
	bulk   bool
}

// bulkBytes is the size from which a write takes the connection for large ones.
const bulkBytes = 64 << 10

func (p *peers) client(name string) peerpb.PeerClient { return p.clientOn(channel{member: name}) }

func (p *peers) clientOn(c channel) peerpb.PeerClient {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[c] == nil {
		p.conns[c] = p.connect(c)
	}
	return peerpb.NewPeerClient(p.conns[c])
}

func (p *peers) connect(c channel) *grpc.ClientConn {
	options := []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return p.node.port.dial(ctx, c.member, false) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The port has seen to TLS.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: greetingTimeout,
		}),
	}
	// Pings find a dead link to a member that knows no frames. One would wait
	// behind a large write, and so take a slow link for a dead one.
	if !c.bulk {
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}))
	}
	conn, err := grpc.NewClient("passthrough:///"+c.member, options...)
	if err != nil {
		panic(err) // The name has been checked, and the options are fixed.
	}
	return conn
}

// keep closes the connections to all but the named members.
func (p *peers) keep(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, conn := range p.conns {
		if !slices.Contains(names, c.member) {
			conn.Close()
			delete(p.conns, c)
			delete(p.heard, c.member)
		}
	}
}

// note records a member's answer, or with a nil card that it gave none.
func (p *peers) note(name string, card *peerpb.Card) {
	if s := p.node.seat.Load(); s != nil && card.GetCluster() == s.cluster {
		p.node.alarm.adopt(card.GetVerdict())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if card == nil {
		p.heard[name] = hearsay{card: p.heard[name].card}
	} else {
		p.heard[name] = hearsay{card, true}
	}
}

func (p *peers) lastHeard(name string) hearsay {
	if name == p.node.config.Name {
		return hearsay{p.node.card(), true}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard[name]
}

func (p *peers) greet(name string) (*peerpb.Card, error) {
	if name == p.node.config.Name {
		return p.node.card(), nil
	}
	ctx, cancel := context.WithTimeout(p.node.running, max(time.Second, p.node.config.ElectionTimeout))
	defer cancel()
	card, err := p.client(name).Hello(ctx, p.node.card())
	if p.note(name, card); err != nil {
		return nil, fmt.Errorf("%s does not answer: %s", name, status.Convert(err).Message())
	}
	return card, nil
}

// greetAll returns the cards of those who answer, and why the rest do not.
func (p *peers) greetAll(names []string) ([]*peerpb.Card, error) {
	cards, errs := make([]*peerpb.Card, len(names)), make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { cards[i], errs[i] = p.greet(name) })
	}
	all.Wait()
	return slices.DeleteFunc(cards, func(card *peerpb.Card) bool { return card == nil }), errors.Join(errs...)
}

// card describes this member.
func (n *Node) card() *peerpb.Card {
	card := &peerpb.Card{Name: n.config.Name, ClientAddress: n.config.ClientAddress, Peers: n.config.Peers.title(), Run: n.run}
	if s := n.seat.Load(); s != nil {
		card.Cluster, card.Founders, card.Term, card.AppliedIndex = s.cluster, s.founders, s.CurrentTerm(), n.State().Index
		card.Verdict = n.alarm.latest()
	}
	return card
}

// peerService answers the other members. It passes nothing on, so no call can
// go round in a circle.
type peerService struct {
	peerpb.UnimplementedPeerServer
	node *Node
}

func newPeerServer(n *Node) *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(data.MaxMessageBytes+1<<10), // a lone write grows into a transaction
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
		grpc.WaitForHandlers(true))
	peerpb.RegisterPeerServer(server, peerService{node: n})
	return server
}

func (p peerService) Hello(_ context.Context, card *peerpb.Card) (*peerpb.Card, error) {
	if card.GetCluster() != "" {
		p.node.claimant.Store(new(card.GetName()))
	}
	if p.node.addressOf(card.GetName()) != "" {
		p.node.peers.note(card.GetName(), card)
	}
	return p.node.card(), nil
}

func (p peerService) Admit(_ context.Context, card *peerpb.Card) (*peerpb.Card, error) {
	err := p.node.asLeader(func(s *seat) error { return p.node.admit(s, card.GetName()) })
	return p.node.card(), err
}

func (p peerService) ReadIndex(ctx context.Context, request *peerpb.ReadIndexRequest) (response *peerpb.ReadIndexResponse, err error) {
	err = p.node.asLeader(func(s *seat) (err error) {
		response, err = p.node.prepareRead(ctx, s, request.GetExpiry())
		return fault.Status(err)
	})
	return response, err
}

func (p peerService) Write(ctx context.Context, txn *dreyv1.TxnRequest) (*dreyv1.TxnResponse, error) {
	if err := data.CheckTxn(txn); err != nil {
		return nil, err
	}
	// The sender stops charging for a write when its client gives up, but it
	// stays here until it is applied.
	const callBytes = 8 << 10
	bytes := int64(proto.Size(txn)) + callBytes
	defer p.node.forwardedBytes.Add(-bytes)
	if limit := p.node.config.ForwardedBytes; p.node.forwardedBytes.Add(bytes)-bytes >= limit {
		return nil, status.Errorf(codes.ResourceExhausted,
			"the leader is at its limit of %d bytes in flight from other members; try again later, or raise --max-bytes", limit)
	}
	response := new(dreyv1.TxnResponse)
	return response, p.node.asLeader(func(s *seat) (err error) {
		response.Succeeded, err = p.node.write(ctx, s, txn)
		return fault.Status(err)
	})
}

func (p peerService) AddMember(ctx context.Context, request *dreyv1.AddMemberRequest) (*dreyv1.AddMemberResponse, error) {
	return new(dreyv1.AddMemberResponse), p.node.asLeader(func(s *seat) error { return p.node.add(ctx, s, request) })
}

func (p peerService) RemoveMember(ctx context.Context, request *dreyv1.RemoveMemberRequest) (*dreyv1.RemoveMemberResponse, error) {
	return new(dreyv1.RemoveMemberResponse), p.node.asLeader(func(s *seat) error { return p.node.remove(ctx, s, request.GetName()) })
}

func (p peerService) Hash(request *peerpb.HashRequest, stream grpc.ServerStreamingServer[peerpb.HashResponse]) error {
	return fault.Status(serveHash(p.node.Replica, request.GetLane(), stream))
}
