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
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/peerpb"
)

// peers is the connections to the other members, and what they last said.
type peers struct {
	local *localMember
	port  *port

	mu       sync.Mutex
	conns    map[channel]*grpc.ClientConn
	statuses map[string]peerStatus
}

func newPeers(local *localMember, via *port) *peers {
	return &peers{local: local, port: via, conns: map[channel]*grpc.ClientConn{}, statuses: map[string]peerStatus{}}
}

// peerStatus is the last card from a member, and whether it answered when last asked.
type peerStatus struct {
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
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return p.port.dial(ctx, c.member, false) }),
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
			delete(p.statuses, c.member)
		}
	}
}

// note records a member's answer, or with a nil card that it gave none.
func (p *peers) note(name string, card *peerpb.Card) {
	if r := p.local.raft.Load(); r != nil && card.GetCluster() == r.cluster {
		p.local.alarm.adopt(card.GetVerdict())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if card == nil {
		p.statuses[name] = peerStatus{card: p.statuses[name].card}
	} else {
		p.statuses[name] = peerStatus{card, true}
	}
}

func (p *peers) status(name string) peerStatus {
	if name == p.local.config.Name {
		return peerStatus{p.local.card(), true}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.statuses[name]
}

// greet exchanges cards with a member.
func (p *peers) greet(name string) (*peerpb.Card, error) {
	if name == p.local.config.Name {
		return p.local.card(), nil
	}
	ctx, cancel := context.WithTimeout(p.local.running, max(time.Second, p.local.config.ElectionTimeout))
	defer cancel()
	card, err := p.client(name).Hello(ctx, p.local.card())
	p.note(name, card)
	if err != nil {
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

// refresh hears from all of the cluster's members, and forgets those that have left it.
func (p *peers) refresh(members []string) {
	p.keep(slices.Concat(members, p.local.config.Peers.names()))
	_, _ = p.greetAll(members) // Their statuses show who is silent.
}
