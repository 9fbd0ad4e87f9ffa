package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// upgrader keeps out of the log what some member could not apply.
//
// Each member's card says which level of the log it can apply. Once all members have
// said that they can apply a higher one, the leader puts that in the log. From then on
// the new kinds of write are taken even while members are down, and no older dreyd is
// admitted.
type upgrader struct {
	local      *localMember
	peers      *peers
	membership *membership
}

// laggards names the members that are not known to apply a level, each with the reason.
func (u *upgrader) laggards(r *raftNode, level uint32) (laggards []string) {
	for _, name := range r.names() {
		switch known := u.peers.status(name); {
		case !known.reachable:
			laggards = append(laggards, name+" does not answer")
		case known.card.GetLevel() < level:
			laggards = append(laggards, name+" runs an older dreyd")
		}
	}
	return laggards
}

// askLaggards is laggards by fresh answers.
func (u *upgrader) askLaggards(r *raftNode, level uint32) []string {
	_, _ = u.peers.greetAll(r.names()) // Their statuses say who has failed to answer.
	return u.laggards(r, level)
}

// raiseLevel brings the log to this dreyd's level, if it leads and all members can follow.
func (u *upgrader) raiseLevel(r *raftNode) {
	if u.local.replica.State().Level >= replica.Level || r.State() != raft.Leader || len(u.laggards(r, replica.Level)) > 0 {
		return
	}
	// Nobody is added or admitted between the answers and the entry.
	u.membership.changing.Lock()
	defer u.membership.changing.Unlock()
	if len(u.askLaggards(r, replica.Level)) == 0 && r.commit(&peerpb.Entry{Kind: &peerpb.Entry_Level{Level: replica.Level}}) == nil {
		u.local.config.Logger.Info("every member can apply the new kinds of write")
	}
}

var errLevelPending = fault.NotApplied("the cluster is about to take this kind of write; try again")

// await returns once the log has reached a level, and fails at once if a member keeps
// it from that. This member must be in a cluster.
func (u *upgrader) await(ctx context.Context, level uint32) error {
	reached := func() bool { return u.local.replica.State().Level >= level }
	if reached() {
		return nil
	}
	if laggards := u.askLaggards(u.local.raft.Load(), level); len(laggards) > 0 && !reached() {
		return fault.New(codes.FailedPrecondition, dreyv1.Reason_REASON_NOT_UPGRADED,
			fmt.Sprintf("every member must be upgraded for this call, and %s; upgrade, start or remove those", strings.Join(laggards, ", and ")))
	}
	for start := time.Now(); !reached(); {
		if !sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
		if time.Since(start) > u.local.config.leaderWait() {
			return errLevelPending
		}
	}
	return nil
}
