package client

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Member is one server of a cluster.
type Member struct {
	Name string
	// PeerAddress is where the other members reach it, and ClientAddress where
	// clients do. That is empty until it has been heard from.
	PeerAddress, ClientAddress string
	// Voter is false while it catches up.
	Leader, Voter bool
	// Reachable is whether it answered when it was last asked, and AppliedIndex
	// how much of the log it had then applied.
	Reachable    bool
	AppliedIndex uint64
	// Diverged is whether the alarm is raised for it: see [Client.CompareMembers].
	Diverged bool
}

// Members lists the cluster. A server that runs alone has none.
func (c *Client) Members(ctx context.Context) (members []Member, err error) {
	var list *dreyv1.ListMembersResponse
	err = c.pool.retry(ctx, c.stale, func(ctx context.Context, s *server) (err error) {
		list, err = s.cluster.ListMembers(ctx, &dreyv1.ListMembersRequest{Stale: c.stale})
		return err
	})
	for _, m := range list.GetMembers() {
		members = append(members, Member{
			Name: m.GetName(), PeerAddress: m.GetPeerAddress(), ClientAddress: m.GetClientAddress(),
			Leader: m.GetName() == list.GetLeader(), Voter: m.GetVoter(), Reachable: m.GetReachable(), AppliedIndex: m.GetAppliedIndex(),
			Diverged: m.GetDiverged(),
		})
	}
	return members, c.pool.explain(err)
}

// AddMember adds a member, which gets a vote once it runs and has caught up.
// For one that exists, it only sets the address.
func (c *Client) AddMember(ctx context.Context, name, peerAddress string) error {
	return c.pool.change(ctx, func(ctx context.Context, s *server, _ bool, option grpc.CallOption) error {
		_, err := s.cluster.AddMember(ctx, &dreyv1.AddMemberRequest{Name: name, PeerAddress: peerAddress}, option)
		return err
	})
}

// RemoveMember removes a member, unless the rest would lack a majority.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return c.pool.change(ctx, func(ctx context.Context, s *server, repeat bool, option grpc.CallOption) error {
		_, err := s.cluster.RemoveMember(ctx, &dreyv1.RemoveMemberRequest{Name: name}, option)
		if repeat && status.Code(err) == codes.NotFound {
			return nil // the earlier attempt worked
		}
		return err
	})
}
