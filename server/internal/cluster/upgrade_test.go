package cluster

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// cardHolder plays a member n1 that only answers greetings. It is down while it has no card.
type cardHolder struct {
	peerpb.UnimplementedPeerServer
	card atomic.Pointer[peerpb.Card]
}

func (h *cardHolder) Hello(context.Context, *peerpb.Card) (*peerpb.Card, error) {
	if card := h.card.Load(); card != nil {
		return card, nil
	}
	return nil, status.Error(codes.Unavailable, "down")
}

func (h *cardHolder) serve(t *testing.T) (address string) {
	config := testConfig(t)
	config.Name = "n1"
	via, err := listen(&localMember{config: config})
	must(t, err)
	server := grpc.NewServer()
	peerpb.RegisterPeerServer(server, h)
	go via.serve()
	go func() { _ = server.Serve(via.calls) }() // It fails only by being stopped.
	t.Cleanup(func() { via.close(); server.Stop() })
	return via.listener.Addr().String()
}

func TestNewKindsOfWriteWaitForEveryMember(t *testing.T) {
	var other cardHolder
	config := testConfig(t)
	config.Peers["n1"], config.ElectionTimeout = other.serve(t), 50*time.Millisecond
	d, err := openDisk(t.Context(), &config, nil)
	must(t, err)
	// A member without a vote applies the log too.
	members := raft.Configuration{Servers: []raft.Server{{ID: "n0", Address: "n0"}, {ID: "n1", Address: "n1", Suffrage: raft.Nonvoter}}}
	_, encoder := raft.NewInmemTransport("")
	must(t, d.setIdentity("n0", identity{cluster: "test"}))
	must(t, raft.BootstrapCluster(raftConfig(&config, d.logger), d.log, d.log, d.snapshots, encoder, members))
	must(t, d.close())
	n, ctx := start(t, config), t.Context()

	increment := &dreyv1.IncrementRequest{Key: []byte("n"), Delta: 1}
	older, newer := &peerpb.Card{Name: "n1"}, &peerpb.Card{Name: "n1", Level: replica.Level}
	admit := func(card *peerpb.Card) error { return n.membership.admit(ctx, n.local.raft.Load(), card) }
	for why, card := range map[string]*peerpb.Card{"n1 does not answer": nil, "n1 runs an older dreyd": older} {
		other.card.Store(card)
		if _, err := n.Increment(ctx, increment); fault.Reason(err) != dreyv1.Reason_REASON_NOT_UPGRADED || !strings.Contains(err.Error(), why) {
			t.Fatalf("while %s, an increment gives %v", why, err)
		}
		_, err = n.Write(ctx, new(dreyv1.TxnRequest))
		must(t, err)
		must(t, admit(older))
	}

	for want, card := range []*peerpb.Card{newer, nil} {
		other.card.Store(card)
		if got, err := n.Increment(ctx, increment); err != nil || got != int64(want+1) {
			t.Fatalf("once all are upgraded, an increment gives %d (%v), want %d", got, err, want+1)
		}
	}
	if err := admit(older); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("admitting an older member gives %v", err)
	}
	must(t, admit(newer))
}
