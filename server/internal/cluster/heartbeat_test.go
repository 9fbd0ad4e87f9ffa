package cluster

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("timed out before %s", what)
		}
	}
}

func (l *scriptedLeader) heartbeat(term uint64) raft.AppendEntriesResponse {
	l.t.Helper()
	var response raft.AppendEntriesResponse
	must(l.t, l.via.AppendEntries("n0", "n0", &raft.AppendEntriesRequest{RPCHeader: leaderHeader, Term: term}, &response))
	return response
}

// electMember makes the member the leader of a cluster of one, in term 1.
func electMember(t *testing.T) (*scriptedLeader, *raftNode) {
	alone := raft.Configuration{Servers: []raft.Server{{ID: "n0", Address: "n0"}}}
	l := lead(t, []*raft.Log{{Index: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(alone)}}, 0)
	must(t, l.via.TimeoutNow("n0", "n0", &raft.TimeoutNowRequest{RPCHeader: leaderHeader}, new(raft.TimeoutNowResponse)))
	s := l.member.local.raft.Load()
	eventually(t, "the member leads", func() bool { return l.member.State().Term == 1 })
	return l, s
}

// The election timeout is an hour, so only the write wakes Raft's main loop.
func TestDeposedLeaderWritesNothingInTheNewTerm(t *testing.T) {
	l, s := electMember(t)
	last := s.LastIndex()
	if response := l.heartbeat(3); !response.Success {
		t.Fatalf("the new leader's heartbeat got %+v", response)
	}
	err := s.commit(new(peerpb.Entry))
	var entry raft.Log
	if l.member.disk.log.GetLog(last+1, &entry) == nil {
		t.Fatalf("the leader of term 1 wrote an entry in term %d", entry.Term)
	}
	if !fault.IsNotApplied(err) {
		t.Fatalf("the write gave %v", err)
	}
}

// Raft reads the entries of a request one by one and off its main loop, while a
// new leader may be replacing them.
func TestDeposedLeaderSendsNothing(t *testing.T) {
	successor, deposed := electMember(t)
	successor.heartbeat(4)
	l := lead(t, entries(1, 2, 3), 0)
	l.via.local.Store(deposed.Raft)
	mixed := &raft.AppendEntriesRequest{
		RPCHeader: leaderHeader, Term: 3, PrevLogEntry: 2, PrevLogTerm: 3, Entries: append(entries(3, 3, 3), entries(4, 4, 4)...),
	}
	if err := l.via.AppendEntries("n0", "n0", mixed, new(raft.AppendEntriesResponse)); err == nil {
		t.Error("the request was sent")
	}
	l.wantLog(1, 2)
}

func TestBusyFollowerAnswersOnlyItsOwnLeader(t *testing.T) {
	l := lead(t, entries(1, 2, 3), 0)
	l.heartbeat(3)

	// Raft's main loop waits for the rest of this snapshot.
	const size = 1 << 30
	snapshot, feed := io.Pipe()
	installed := make(chan error, 1)
	go func() {
		installed <- l.via.InstallSnapshot("n0", "n0", &raft.InstallSnapshotRequest{
			RPCHeader: leaderHeader, SnapshotVersion: raft.SnapshotVersionMax, Term: 3, LastLogIndex: 9, LastLogTerm: 3,
			Configuration: raft.EncodeConfiguration(onlyLeader), Size: size,
		}, new(raft.InstallSnapshotResponse), snapshot)
	}()
	_, err := feed.Write(make([]byte, 16<<20)) // more than the sockets hold
	must(t, err)

	for range 3 {
		if response := l.heartbeat(3); !response.Success || response.Term != 3 {
			t.Fatalf("its leader's heartbeat got %+v", response)
		}
	}
	var later raft.AppendEntriesResponse
	answered := make(chan error, 1)
	go func() {
		answered <- l.via.AppendEntries("n0", "n0", &raft.AppendEntriesRequest{RPCHeader: leaderHeader, Term: 4}, &later)
	}()
	select {
	case <-answered:
		t.Fatal("a later term was accepted off the main loop")
	case <-time.After(100 * time.Millisecond):
	}

	feed.CloseWithError(io.ErrUnexpectedEOF)
	<-installed
	if must(t, <-answered); !later.Success {
		t.Fatalf("the later term got %+v", later)
	}
	if response := l.heartbeat(3); response.Success || response.Term != 4 {
		t.Fatalf("the earlier term then got %+v", response)
	}
}
