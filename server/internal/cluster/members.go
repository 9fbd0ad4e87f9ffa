package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// members returns the latest in the log, committed or not.
func (s *seat) members() []raft.Server { return s.GetConfiguration().Configuration().Servers }

func (s *seat) names() (names []string) {
	for _, member := range s.members() {
		names = append(names, string(member.ID))
	}
	return names
}

func (s *seat) member(name string) (raft.Server, bool) {
	for _, member := range s.members() {
		if string(member.ID) == name {
			return member, true
		}
	}
	return raft.Server{}, false
}

func (s *seat) voters() (ids []raft.ServerID) {
	for _, member := range s.members() {
		if member.Suffrage == raft.Voter {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// addressOf returns where to reach a member, or "".
func (n *Node) addressOf(name string) string {
	address, given := n.config.Peers[name]
	if s := n.seat.Load(); s != nil && !given {
		member, _ := s.member(name)
		address = string(member.Address)
	}
	return address
}

// Members says what this member knows of the cluster.
func (n *Node) Members() *dreyv1.ListMembersResponse {
	list := &dreyv1.ListMembersResponse{Self: n.config.Name}
	s := n.seat.Load()
	if s == nil {
		return list
	}
	_, leader := s.LeaderWithID()
	list.Leader, list.Term = string(leader), s.CurrentTerm()
	for _, member := range s.members() {
		name := string(member.ID)
		heard := n.peers.lastHeard(name)
		list.Members = append(list.Members, &dreyv1.Member{
			Name: name, PeerAddress: n.addressOf(name), Voter: member.Suffrage == raft.Voter,
			ClientAddress: heard.card.GetClientAddress(), Reachable: heard.reachable, AppliedIndex: heard.card.GetAppliedIndex(),
			Diverged: n.alarm.raisedFor(name),
		})
	}
	return list
}

// meetMembers hears from every member.
func (n *Node) meetMembers(s *seat) {
	names := s.names()
	n.peers.keep(slices.Concat(names, n.config.Peers.names()))
	_, _ = n.peers.greetAll(names) // Members shows who is silent
}

// promoteJoiners gives the vote to those that have caught up.
func (n *Node) promoteJoiners(s *seat) {
	for _, member := range s.members() {
		if name := string(member.ID); member.Suffrage != raft.Voter && s.State() == raft.Leader && n.peers.lastHeard(name).reachable {
			if err := n.promote(s, name); err != nil {
				n.config.Logger.Debug("cannot give a member its vote yet", "member", name, "error", err)
			}
		}
	}
}

// promote makes a voter of a member, if it soon has all that is committed now.
func (n *Node) promote(s *seat, name string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	ctx, cancel := context.WithTimeout(n.running, time.Second)
	defer cancel()
	term := s.CurrentTerm()
	index, err := n.readIndex(ctx, s)
	if err != nil {
		return err
	}
	for more := true; more; more = sleep(ctx, 25*time.Millisecond) {
		card, err := n.peers.greet(name)
		if err != nil || card.GetCluster() != s.cluster {
			return err
		}
		member, ok := s.member(name)
		if ok && card.GetAppliedIndex() >= index && s.CurrentTerm() == term {
			return n.await(s.AddVoter(member.ID, member.Address, 0, n.patience()))
		}
	}
	return nil
}

// admit takes the vote from a member that has lost its log.
func (n *Node) admit(s *seat, name string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	member, ok := s.member(name)
	if !ok {
		return status.Errorf(codes.FailedPrecondition, "%s is not a member; add it with 'dreyd member add'", name)
	}
	return n.await(s.DemoteVoter(member.ID, 0, n.patience()))
}

// add adds a member without a vote, so that a wrong address cannot cost the
// cluster its majority.
func (n *Node) add(ctx context.Context, s *seat, request *dreyv1.AddMemberRequest) error {
	name, address := request.GetName(), request.GetPeerAddress()
	if err := checkMember(name, address, n.config.Policy); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	for _, member := range s.members() {
		if other := string(member.ID); other != name && (string(member.Address) == address || n.addressOf(other) == address) {
			return status.Errorf(codes.AlreadyExists, "%s is the address of %s; remove that member first", address, other)
		}
	}
	if err := ctx.Err(); err != nil {
		return fault.Status(err)
	}
	return n.await(s.AddNonvoter(raft.ServerID(name), raft.ServerAddress(address), 0, n.patience()))
}

func (n *Node) remove(ctx context.Context, s *seat, name string) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if _, err := n.readIndex(ctx, s); err != nil { // so that no refusal rests on an old list
		return fault.Status(err)
	}
	member, ok := s.member(name)
	if !ok {
		return status.Errorf(codes.NotFound, "no member is named %.80q; 'dreyd member list' shows them", name)
	}
	var rest []string
	for _, id := range s.voters() {
		if id != member.ID {
			rest = append(rest, string(id))
		}
	}
	if cards, _ := n.peers.greetAll(rest); len(cards) <= len(rest)/2 {
		return status.Errorf(codes.FailedPrecondition,
			"without %s, only %d of %d voters would be in reach, which is no majority; first remove or start those that are down", name, len(cards), len(rest))
	}
	return n.await(s.RemoveServer(member.ID, 0, n.patience()))
}
