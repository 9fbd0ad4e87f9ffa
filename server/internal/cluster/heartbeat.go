package cluster

import (
	"github.com/hashicorp/raft"
)

// SetHeartbeatHandler ignores Raft's own handler, which would change the term
// outside Raft's main loop. A leader deposed in that way can still append a
// write, stamp it with its successor's term, and keep it for good, since the
// successor's entry at that index seems to be the same.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// handleHeartbeat gives a heartbeat to Raft's main loop. If that is busy, as with
// a slow disk or a snapshot, and the heartbeat would change nothing, it answers
// in the loop's place, so that the leader does not take the member for lost.
//
// Such an answer may back a read: Raft raises its term before it votes, so a
// member whose term is still the leader's has helped to elect no other.
func (t *transport) handleHeartbeat(rpc raft.RPC) {
	select {
	case t.relayed <- rpc:
		return
	default:
	}
	request := rpc.Command.(*raft.AppendEntriesRequest)
	if local := t.local.Load(); local != nil && follows(local, request) {
		rpc.Respond(&raft.AppendEntriesResponse{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax},
			Term:      request.Term, LastLog: local.LastIndex(), Success: true,
		}, nil)
		return
	}
	select {
	case t.relayed <- rpc:
	case <-t.closed:
		rpc.Respond(nil, errStopping)
	}
}

// follows reports whether a member already follows the sender of a request, in
// the term of that request.
func follows(local *raft.Raft, request *raft.AppendEntriesRequest) bool {
	_, leader := local.LeaderWithID()
	return local.State() == raft.Follower && leader == raft.ServerID(request.ID) && local.CurrentTerm() == request.Term
}
