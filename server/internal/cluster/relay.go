package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/replica"
)

// relay hands the others' requests on to Raft, until the member stops.
func relay(r *raftNode, machine *replica.Replica) {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-r.transport.NetworkTransport.Consumer():
		case <-r.running.Done():
			return
		}
		switch request := rpc.Command.(type) {
		case *raft.RequestVoteRequest, *raft.RequestPreVoteRequest:
			// Until its log says that it lost its vote, Raft would give one to a
			// member that has not heard so either, and lacks what this one forgot.
			if r.LastIndex() < r.admitted {
				rpc.Respond(nil, errNoVote)
				continue
			}
		case *raft.AppendEntriesRequest:
			throttle(r.running, request, r.AppliedIndex(), machine.Await)
			trim(request, r.AppliedIndex())
		}
		select {
		case r.transport.relayed <- rpc:
		case <-r.running.Done():
			return
		}
	}
}

// trim fits a request to a member that has everything up to applied, all of it
// committed and so the same as any leader's.
//
// Raft would look for the entry before the new ones in its log, where one that
// a snapshot covers is missing or stale. It would refuse them, and be sent that
// snapshot over and over. It also takes its whole log for committed, up to the
// leader's index, though a snapshot leaves the stray end of an old log in place.
func trim(request *raft.AppendEntriesRequest, applied uint64) {
	previous, count := request.PrevLogEntry, uint64(len(request.Entries))
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, previous+count)
	if previous <= applied {
		request.Entries = request.Entries[min(applied-previous, count):]
		request.PrevLogEntry, request.PrevLogTerm = 0, 0 // Raft then checks neither.
	}
}

// throttle holds a large request back while the replica is far behind what Raft
// has queued for it. That queue is bounded by number, at gigabytes of pieces.
func throttle(ctx context.Context, request *raft.AppendEntriesRequest, queued uint64, await func(context.Context, uint64) error) {
	const slackEntries = 64
	bytes := 0
	for _, entry := range request.Entries {
		bytes += len(entry.Data)
	}
	if bytes < replica.PieceBytes || queued <= slackEntries {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // A leader that knows no frames gives up after ten.
	defer cancel()
	_ = await(ctx, queued-slackEntries) // The request goes on either way.
}
