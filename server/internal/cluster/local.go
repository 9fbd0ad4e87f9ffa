package cluster

import (
	"context"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
)

// localMember is what every part knows of the member that it runs in. Only raft
// changes once the member serves its port, and that is set just once.
type localMember struct {
	config  Config
	run     string          // It tells this process from earlier ones of the same name.
	running context.Context // It ends when the member stops or fails.
	replica *replica.Replica
	alarm   *alarm

	raft atomic.Pointer[raftNode] // It is nil until the member is in a cluster.
}

// card describes this member to the others.
func (m *localMember) card() *peerpb.Card {
	card := &peerpb.Card{Name: m.config.Name, ClientAddress: m.config.ClientAddress, Peers: m.config.Peers.clusterName(), Run: m.run, Level: replica.Level}
	if r := m.raft.Load(); r != nil {
		card.Cluster, card.Founders, card.Term = r.cluster, r.founders, r.CurrentTerm()
		card.AppliedIndex, card.Verdict = m.replica.State().Index, m.alarm.latest()
	}
	return card
}

// addressOf returns where this member reaches another, or "" if it knows no such one.
func (m *localMember) addressOf(name string) string {
	address, given := m.config.Peers[name]
	if r := m.raft.Load(); r != nil && !given {
		member, _ := r.member(name)
		address = string(member.Address)
	}
	return address
}

// hasVote is false while the member is joining, and once it has been removed. It
// then serves nobody, so that it is never taken for one that could stand in for another.
func (m *localMember) hasVote() bool {
	r := m.raft.Load()
	if r == nil || m.replica.State().Index < r.admitted {
		return false
	}
	member, ok := r.member(m.config.Name)
	return ok && member.Suffrage == raft.Voter
}

// asLeader calls do if this member leads. It may be deposed at any moment after.
func (m *localMember) asLeader(do func(*raftNode) error) error {
	r := m.raft.Load()
	if r == nil || r.State() != raft.Leader {
		return errNotLeader
	}
	return do(r)
}
