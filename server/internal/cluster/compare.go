package cluster

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// A comparison needs no entry of its own kind, which an older member could not
// apply. The member that runs it picks a new lane for write ids, has every member
// wait for a write in that lane, and then commits an empty transaction in it. Each
// member pins its store at that entry, and hashes it while the log goes on.

// Compare has all members hash their data at one index, and raises or clears the
// alarm by what they answer.
func (n *Node) Compare(ctx context.Context) (*dreyv1.CompareResponse, error) {
	// The list of members must be current.
	if _, err := n.CatchUp(ctx, false); err != nil {
		return nil, err
	}
	lane := make([]byte, data.LaneBytes)
	rand.Read(lane)
	names := n.seat.Load().names()
	hashers := make([]*hasher, len(names))
	for i, name := range names {
		hashers[i] = newHasher(ctx, name, n.patience())
		defer hashers[i].cancel(nil)
	}
	inParallel(hashers, func(h *hasher) {
		h.prepare(func(ctx context.Context) (hashSteps, error) { return n.askHash(ctx, h.member, lane) })
	})
	if _, err := n.Write(ctx, &dreyv1.TxnRequest{Id: &dreyv1.WriteId{Lane: lane, Sequence: 1}}); err != nil {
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
	n.alarm.adopt(&peerpb.Verdict{Index: response.GetIndex(), Diverged: judge(response.GetMembers(), n.alarm.raisedFor)})
	_, _ = n.peers.greetAll(names) // Those who miss the verdict get it when they next answer.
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
