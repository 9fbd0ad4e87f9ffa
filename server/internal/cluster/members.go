package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// membership changes the members, one change at a time. All of its methods but list
// are for the leader.
type membership struct {
	local  *localMember
	peers  *peers
	leader *leader

	changing sync.Mutex // It is held from the checks of a change until that commits.
}

// list returns what this member knows of the cluster.
func (m *membership) list() *dreyv1.ListMembersResponse {
	list := &dreyv1.ListMembersResponse{Self: m.local.config.Name}
	r := m.local.raft.Load()
	if r == nil {
		return list
	}
	_, leader := r.LeaderWithID()
	list.Leader, list.Term = string(leader), r.CurrentTerm()
	for _, member := range r.members() {
		name := string(member.ID)
		known := m.peers.status(name)
		list.Members = append(list.Members, &dreyv1.Member{
			Name: name, PeerAddress: m.local.addressOf(name), Voter: member.Suffrage == raft.Voter,
			ClientAddress: known.card.GetClientAddress(), Reachable: known.reachable, AppliedIndex: known.card.GetAppliedIndex(),
			Diverged: m.local.alarm.raisedFor(name),
		})
	}
	return list
}

// promoteJoiners gives the vote to the members that have caught up.
func (m *membership) promoteJoiners(r *raftNode) {
	for _, member := range r.members() {
		if name := string(member.ID); member.Suffrage != raft.Voter && r.State() == raft.Leader && m.peers.status(name).reachable {
			if err := m.promote(r, name); err != nil {
				m.local.config.Logger.Debug("cannot give a member its vote yet", "member", name, "error", err)
			}
		}
	}
}

// promote makes a voter of a member, if it soon has all that is committed now.
func (m *membership) promote(r *raftNode, name string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	ctx, cancel := context.WithTimeout(m.local.running, time.Second)
	defer cancel()
	term := r.CurrentTerm()
	index, err := m.leader.readIndex(ctx, r)
	if err != nil {
		return err
	}
	for more := true; more; more = sleep(ctx, 25*time.Millisecond) {
		card, err := m.peers.greet(name)
		if err != nil || card.GetCluster() != r.cluster {
			return err
		}
		member, ok := r.member(name)
		if ok && card.GetAppliedIndex() >= index && r.CurrentTerm() == term {
			return r.await(r.AddVoter(member.ID, member.Address, 0, m.local.config.leaderWait()))
		}
	}
	return nil
}

// admit takes the vote from a member that has lost its log. It refuses one that could
// not apply the log.
func (m *membership) admit(ctx context.Context, r *raftNode, card *peerpb.Card) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	name := card.GetName()
	if card.GetLevel() < replica.Level {
		// A new leader may not have applied the entry that raised the level.
		if _, err := m.leader.readIndex(ctx, r); err != nil {
			return fault.Status(err)
		}
		if card.GetLevel() < m.local.replica.State().Level {
			return status.Errorf(codes.FailedPrecondition, "the cluster has been upgraded, and the dreyd of %s is too old for it; upgrade that", name)
		}
	}
	member, ok := r.member(name)
	if !ok {
		return status.Errorf(codes.FailedPrecondition, "%s is not a member; add it with 'dreyd member add'", name)
	}
	return r.await(r.DemoteVoter(member.ID, 0, m.local.config.leaderWait()))
}

// add adds a member without a vote, so that a wrong address cannot cost the
// cluster its majority.
func (m *membership) add(ctx context.Context, r *raftNode, request *dreyv1.AddMemberRequest) error {
	name, address := request.GetName(), request.GetPeerAddress()
	if err := checkMember(name, address, m.local.config.Policy); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	for _, member := range r.members() {
		if other := string(member.ID); other != name && (string(member.Address) == address || m.local.addressOf(other) == address) {
			return status.Errorf(codes.AlreadyExists, "%s is the address of %s; remove that member first", address, other)
		}
	}
	if err := ctx.Err(); err != nil {
		return fault.Status(err)
	}
	return r.await(r.AddNonvoter(raft.ServerID(name), raft.ServerAddress(address), 0, m.local.config.leaderWait()))
}

// remove removes a member, unless most of the remaining voters are out of reach.
func (m *membership) remove(ctx context.Context, r *raftNode, name string) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	// No refusal may rest on an old list of members.
	if _, err := m.leader.readIndex(ctx, r); err != nil {
		return fault.Status(err)
	}
	member, ok := r.member(name)
	if !ok {
		return status.Errorf(codes.NotFound, "no member is named %.80q; 'dreyd member list' shows them", name)
	}
	var rest []string
	for _, id := range r.voters() {
		if id != member.ID {
			rest = append(rest, string(id))
		}
	}
	if cards, _ := m.peers.greetAll(rest); len(cards) <= len(rest)/2 {
		return status.Errorf(codes.FailedPrecondition,
			"without %s, only %d of %d voters would be in reach, which is no majority; first remove or start those that are down", name, len(cards), len(rest))
	}
	return r.await(r.RemoveServer(member.ID, 0, m.local.config.leaderWait()))
}
