package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/link"
	"github.com/dreydb/drey/server/internal/wake"
)

// transport is Raft's own, and remembers who has lately answered the leader.
//
// Raft's VerifyLeader is not enough for a read. It counts an answer to a request
// that was sent before the read began, as after a pause, and answers from
// members without a vote.
type transport struct {
	*raft.NetworkTransport
	relayed  chan raft.RPC
	local    atomic.Pointer[raft.Raft] // It is nil until Raft has started.
	closed   <-chan struct{}
	rounds   atomic.Uint64 // Each read starts a round of confirming the leader.
	answered wake.Signal
	batches  batcher

	mu      sync.Mutex
	answers map[raft.ServerID]answer
}

// answer says that a member accepted this leader in term, when asked in round.
type answer struct{ term, round uint64 }

func newTransport(p *port, logger hclog.Logger) *transport {
	stream := streamLayer{p.raft, p}
	t := &transport{
		closed:  p.raft.open.Done(),
		relayed: make(chan raft.RPC),
		answers: map[raft.ServerID]answer{},
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: stream, ServerAddressProvider: stream, Logger: logger, MaxPool: 3,
			// No Timeout, which would bound a whole request. Package link times its progress.
			// No pipeline. If a member rejects an entry while more are on their way,
			// Raft's can block for ever, and that member is then sent nothing more.
			MaxRPCsInFlight: 1,
		}),
	}
	t.NetworkTransport.SetHeartbeatHandler(t.handleHeartbeat)
	return t
}

// Consumer gives Raft the requests that have been through relay.
func (t *transport) Consumer() <-chan raft.RPC { return t.relayed }

var errDeposed = errors.New("this member no longer leads in the term of the request")

// AppendEntries refuses a request whose term has passed. Raft builds requests
// outside its main loop, so such a one may mix this member's entries with those
// that its successor has since put in their place.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if local := t.local.Load(); local != nil && local.CurrentTerm() != request.Term {
		return errDeposed
	}
	return t.batches.send(id, request, response, func(batch *raft.AppendEntriesRequest) error {
		return t.appendBatch(id, target, batch, response)
	})
}

// appendBatch sends one request, and notes if the follower accepts this leader.
func (t *transport) appendBatch(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	round := t.rounds.Load()
	err := t.NetworkTransport.AppendEntries(id, target, request, response)
	if err == nil && response.Success && response.Term == request.Term {
		t.mu.Lock()
		if last := t.answers[id]; request.Term > last.term || request.Term == last.term && round > last.round {
			t.answers[id] = answer{request.Term, round}
		}
		t.mu.Unlock()
		t.answered.Raise()
	}
	return err
}

// hasQuorum reports whether most voters have accepted self in term in round or later.
func (t *transport) hasQuorum(self raft.ServerID, voters []raft.ServerID, term, round uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	votes := 0
	for _, id := range voters {
		if last := t.answers[id]; id == self || last.term == term && last.round >= round {
			votes++
		}
	}
	return votes > len(voters)/2
}

// streamLayer has Raft dial members by name, and leaves addresses to the port.
type streamLayer struct {
	net.Listener
	port *port
}

func (streamLayer) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	return raft.ServerAddress(id), nil
}

// Dial keeps trying, since Raft backs off for up to ten seconds from a member
// that has failed often, and would leave one that returns waiting so long.
func (s streamLayer) Dial(name raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.port.open, link.Silence)
	defer cancel()
	for {
		conn, err := s.port.dial(ctx, string(name), true)
		if err == nil || !sleep(ctx, 50*time.Millisecond) {
			return conn, err
		}
	}
}
