package cluster

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// comparer runs comparisons of the members' data.
//
// A comparison needs no entry of its own kind, which an older member could not
// apply. The member that runs it picks a new lane for write ids, has every member
// wait for a write in that lane, and then commits an empty transaction in it. Each
// member pins its store at that entry, and hashes it while the log goes on.
type comparer struct {
	local  *localMember
	peers  *peers
	router *router
}

// Compare has all members hash their data at one index, and raises or clears the
// alarm by what they answer.
func (c *comparer) Compare(ctx context.Context) (*dreyv1.CompareResponse, error) {
	// The list of members must be current.
	if _, err := c.router.CatchUp(ctx, false); err != nil {
		return nil, err
	}
	lane := make([]byte, data.LaneBytes)
	rand.Read(lane)
	names := c.local.raft.Load().names()
	hashers := make([]*hasher, len(names))
	for i, name := range names {
		hashers[i] = newHasher(ctx, name, c.local.config.leaderWait())
		defer hashers[i].cancel(nil)
	}
	inParallel(hashers, func(h *hasher) {
		h.prepare(func(ctx context.Context) (hashSteps, error) { return c.askHash(ctx, h.member, lane) })
	})
	if _, err := c.router.Write(ctx, &dreyv1.TxnRequest{Id: &dreyv1.WriteId{Lane: lane, Sequence: 1}}); err != nil {
		return nil, err
	}
	inParallel(hashers, (*hasher).finish)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	response := new(dreyv1.CompareResponse)
	for _, h := range hashers {
		response.Index = max(response.Index, h.index)
		response.Members = append(response.Members, h.result())
	}
	c.local.alarm.adopt(&peerpb.Verdict{Index: response.GetIndex(), Diverged: judge(response.GetMembers(), c.local.alarm.raisedFor)})
	_, _ = c.peers.greetAll(names) // Those who miss the verdict get it when they next answer.
	return response, nil
}

func inParallel(hashers []*hasher, step func(*hasher)) {
	var all sync.WaitGroup
	for _, h := range hashers {
		all.Go(func() { step(h) })
	}
	all.Wait()
}

// judge marks the members that have diverged, and returns their names. A member
// is sound if most of all members share its hash, and has diverged if it is not
// and some other hash differs. In any other case it stays as it was.
func judge(members []*dreyv1.MemberHash, wasDiverged func(name string) bool) (diverged []string) {
	holders := map[string]int{}
	for _, member := range members {
		if len(member.GetHash()) > 0 {
			holders[string(member.GetHash())]++
		}
	}
	for _, member := range members {
		switch sharing := holders[string(member.GetHash())]; {
		case sharing > len(members)/2:
			member.Diverged = false
		case sharing > 0 && len(holders) > 1:
			member.Diverged = true
		default:
			member.Diverged = wasDiverged(member.GetName())
		}
		if member.GetDiverged() {
			diverged = append(diverged, member.GetName())
		}
	}
	return diverged
}

// askHash starts a member's answer, which ends with ctx.
func (c *comparer) askHash(ctx context.Context, member string, lane []byte) (hashSteps, error) {
	if member != c.local.config.Name {
		return c.peers.client(member).Hash(ctx, &peerpb.HashRequest{Lane: lane})
	}
	return hashLocally(ctx, c.local.replica, lane), nil
}
