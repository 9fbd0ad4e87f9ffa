package cluster

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/security"
)

func TestPeersObeyThePolicy(t *testing.T) {
	const remote = "n0=127.0.0.1:1,n1=192.0.2.1:1"
	if _, err := ParsePeers(remote, new(security.Policy)); err == nil || !strings.Contains(err.Error(), "--insecure") {
		t.Errorf("a peer beyond loopback gave %v", err)
	}
	open := &security.Policy{Insecure: true}
	if peers, err := ParsePeers(remote, open); err != nil || peers.clusterName() != "n0,n1" {
		t.Errorf("got %v (%v)", peers, err)
	}
	for _, bad := range []string{"n0=:1", "n0=127.0.0.1:0", "=127.0.0.1:1", "a b=127.0.0.1:1", "a=127.0.0.1:1,b=127.0.0.1:1", "a=127.0.0.1:1,"} {
		if _, err := ParsePeers(bad, open); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestOnlyFreshAnswersOfVotersBackALeader(t *testing.T) {
	voters := []raft.ServerID{"self", "a", "b"}
	for name, c := range map[string]struct {
		from raft.ServerID
		answer
		want bool
	}{
		"fresh":        {"a", answer{term: 3, round: 7}, true},
		"asked before": {"a", answer{term: 3, round: 6}, false},
		"earlier term": {"a", answer{term: 2, round: 7}, false},
		"no voter":     {"c", answer{term: 3, round: 7}, false},
	} {
		via := &transport{answers: map[raft.ServerID]answer{c.from: c.answer}}
		if via.hasQuorum("self", voters, 3, 7) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestNothingIsPipelined(t *testing.T) {
	via := newTransport(&port{raft: newSubListener(nil)}, hclog.NewNullLogger())
	defer via.Close()
	if _, err := via.AppendEntriesPipeline("a", "a"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Fatalf("got %v", err)
	}
}

func TestLogThatMissesItsSnapshotIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot  raft.SnapshotMeta
		wantFirst uint64
	}{
		"no snapshot":     {raft.SnapshotMeta{}, 5},
		"just before":     {raft.SnapshotMeta{Index: 4, Term: 1}, 5},
		"within":          {raft.SnapshotMeta{Index: 5, Term: 2}, 5},
		"of another term": {raft.SnapshotMeta{Index: 5, Term: 3}, 6},
		"beyond":          {raft.SnapshotMeta{Index: 9, Term: 2}, 0},
	} {
		d, err := openDisk(t.Context(), &Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err = d.log.StoreLogs([]*raft.Log{{Index: 5, Term: 2}, {Index: 6, Term: 2}}); err == nil {
			err = d.dropStrayLog(c.snapshot.Index, c.snapshot.Term)
		}
		if first, _ := d.log.FirstIndex(); err != nil || first != c.wantFirst {
			t.Errorf("%s: the log starts at %d (%v), want %d", name, first, err, c.wantFirst)
		}
		d.close()
	}
}
