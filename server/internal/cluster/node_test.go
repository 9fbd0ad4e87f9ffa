package cluster

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	"github.com/dreydb/drey/server/internal/security"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(t *testing.T) Config {
	return Config{
		Dir: t.TempDir(), Name: "n0", Peers: Peers{"n0": "127.0.0.1:0"}, PeerListen: "127.0.0.1:0",
		ElectionTimeout: time.Hour, SnapshotBytes: 1 << 30, ForwardedBytes: 1 << 20,
		Policy: new(security.Policy), Logger: slog.New(slog.DiscardHandler),
	}
}

func start(t *testing.T, config Config) *Node {
	n, err := Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func entries(first, last, term uint64) (log []*raft.Log) {
	for index := first; index <= last; index++ {
		log = append(log, &raft.Log{Index: index, Term: term})
	}
	return log
}

// scriptedLeader leads one real member, in term 3.
type scriptedLeader struct {
	t      *testing.T
	member *Node
	via    *transport
}

var (
	leaderHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("n1"), Addr: []byte("n1")}
	onlyLeader   = raft.Configuration{Servers: []raft.Server{{ID: "n1", Address: "n1"}}}
)

func lead(t *testing.T, memberLog []*raft.Log, admitted uint64) *scriptedLeader {
	config := testConfig(t)
	d, err := openDisk(t.Context(), &config, nil)
	must(t, err)
	must(t, d.setIdentity("n0", identity{cluster: "test", admitted: admitted}))
	must(t, d.log.StoreLogs(memberLog))
	must(t, d.close())
	config.Peers["n1"] = "" // so that it dials nobody
	member := start(t, config)

	config.Peers = Peers{"n0": member.port.listener.Addr().String()}
	via := newTransport(&port{local: &localMember{config: config}, raft: newSubListener(nil), open: t.Context()}, hclog.NewNullLogger())
	t.Cleanup(func() { via.Close() })
	return &scriptedLeader{t, member, via}
}

// snapshotAt returns the snapshot of a replica that has applied entries of term 3.
func snapshotAt(t *testing.T, index uint64) *bytes.Buffer {
	source, err := replica.Open(t.Context(), "", drey.Options{InMemory: true}, nil)
	must(t, err)
	defer source.Close()
	source.ApplyBatch(entries(1, index, 3))
	snapshot, err := source.Snapshot()
	must(t, err)
	defer snapshot.Release()
	stream := new(bytes.Buffer)
	must(t, snapshot.Persist(bufferSink{buffer: stream}))
	return stream
}

func (l *scriptedLeader) install(index uint64) {
	l.t.Helper()
	stream := snapshotAt(l.t, index)
	var response raft.InstallSnapshotResponse
	must(l.t, l.via.InstallSnapshot("n0", "n0", &raft.InstallSnapshotRequest{
		RPCHeader: leaderHeader, SnapshotVersion: raft.SnapshotVersionMax, Term: 3, LastLogIndex: index, LastLogTerm: 3,
		Configuration: raft.EncodeConfiguration(onlyLeader), ConfigurationIndex: 1, Size: int64(stream.Len()),
	}, &response, stream))
}

type bufferSink struct {
	raft.SnapshotSink
	buffer *bytes.Buffer
}

func (s bufferSink) Write(p []byte) (int, error) { return s.buffer.Write(p) }

// send fails the test unless the member accepts the entries.
func (l *scriptedLeader) send(first, last, committed uint64) {
	l.t.Helper()
	var response raft.AppendEntriesResponse
	must(l.t, l.via.AppendEntries("n0", "n0", &raft.AppendEntriesRequest{
		RPCHeader: leaderHeader, Term: 3, PrevLogEntry: first - 1, PrevLogTerm: 3, Entries: entries(first, last, 3), LeaderCommitIndex: committed,
	}, &response))
	if !response.Success {
		l.t.Fatalf("the member refused the entries %d to %d", first, last)
	}
}

func (l *scriptedLeader) wantLog(first, last uint64) {
	l.t.Helper()
	for index := uint64(1); index < 30; index++ {
		var entry raft.Log
		err := l.member.disk.log.GetLog(index, &entry)
		if want := first <= index && index <= last; want != (err == nil) || want && entry.Term != 3 {
			l.t.Fatalf("entry %d has the term %d (%v), want only %d to %d, of term 3", index, entry.Term, err, first, last)
		}
	}
}

// A leader that was cut off has entries that nobody else took.
func TestLogGoesOnAfterASnapshot(t *testing.T) {
	for name, strayEntries := range map[string]uint64{"short of it": 5, "level with it": 10, "past it": 20} {
		t.Run(name, func(t *testing.T) {
			l := lead(t, entries(1, strayEntries, 2), 0)
			l.install(10)
			l.send(11, 10, 12)
			if applied := l.member.local.raft.Load().AppliedIndex(); applied != 10 {
				t.Fatalf("it applied stray entries, up to %d", applied)
			}
			l.send(11, 12, 10)
			l.send(11, 13, 10) // as if the answer had been lost
			l.send(8, 14, 10)
			l.wantLog(11, 14)

			l.install(10) // a late repeat must not take what was acknowledged
			l.wantLog(11, 14)
			l.send(15, 15, 15)
			must(t, l.member.Await(t.Context(), 15))
		})
	}
}

func TestJoinerVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	l := lead(t, entries(1, 2, 3), 5)
	granted := func() bool {
		var response raft.RequestVoteResponse
		request := &raft.RequestVoteRequest{RPCHeader: leaderHeader, Term: 3, LastLogIndex: 5, LastLogTerm: 3}
		return l.via.RequestVote("n0", "n0", request, &response) == nil && response.Granted
	}
	if granted() {
		t.Fatal("it voted with a part of the log")
	}
	if l.send(3, 5, 0); !granted() {
		t.Fatal("it did not vote with all of it")
	}
}

func TestOnlyLargeRequestsWaitForTheReplica(t *testing.T) {
	for size, want := range map[int]uint64{100: 0, replica.PieceBytes: 1000 - 64} {
		var awaited uint64
		request := &raft.AppendEntriesRequest{Entries: []*raft.Log{{Data: make([]byte, size)}}}
		throttle(t.Context(), request, 1000, func(_ context.Context, index uint64) error {
			awaited = index
			return nil
		})
		if awaited != want {
			t.Errorf("%d bytes waited for entry %d, want %d", size, awaited, want)
		}
	}
}

func TestForwardedWritesAreBounded(t *testing.T) {
	service := &peerService{local: &localMember{config: testConfig(t)}}
	_, err := service.Write(t.Context(), new(dreyv1.TxnRequest))
	if !fault.IsNotApplied(err) || service.forwardedBytes.Load() != 0 {
		t.Fatalf("got %v, and %d bytes stay charged", err, service.forwardedBytes.Load())
	}
	service.forwardedBytes.Store(service.local.config.ForwardedBytes)
	if _, err = service.Write(t.Context(), new(dreyv1.TxnRequest)); status.Code(err) != codes.ResourceExhausted {
		t.Fatalf("at the limit, got %v", err)
	}
}

func TestClaimedMemberFoundsNothingAlone(t *testing.T) {
	t.Parallel()
	local := &localMember{config: testConfig(t), running: t.Context()}
	service := &peerService{local: local, joiner: &joiner{local: local}}
	_, err := service.Hello(t.Context(), &peerpb.Card{Name: "n1", Cluster: "n0"})
	must(t, err)
	if _, err := service.joiner.join(); err == nil || !strings.Contains(err.Error(), "name all of its members") {
		t.Fatalf("got %v", err)
	}
}
