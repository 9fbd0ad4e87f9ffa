package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// SetHeartbeatHandler ignores Raft's own handler, which would change the term
// outside Raft's main loop. A leader deposed in that way can still append a
// write, stamp it with its successor's term, and keep it for good, since the
// successor's entry at that index seems to be the same.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// handleHeartbeat answers a heartbeat that would change neither the term nor the
// leader, and leaves any other to Raft's main loop. A leader therefore keeps hearing
// from a follower whose loop is busy with a slow disk or a snapshot.
//
// Such an answer may back a read: Raft raises its term before it votes, so a
// member whose term is still the leader's has helped to elect no other.
func (t *transport) handleHeartbeat(rpc raft.RPC) {
	request := rpc.Command.(*raft.AppendEntriesRequest)
	if local := t.local.Load(); local != nil && follows(local, request) {
		rpc.Respond(&raft.AppendEntriesResponse{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax},
			Term:      request.Term, LastLog: local.LastIndex(), Success: true,
		}, nil)
		t.noteContact(local, request)
		return
	}
	select {
	case t.relayed <- rpc:
	case <-t.closed:
		rpc.Respond(nil, errStopping)
	}
}

// noteContact shows Raft a heartbeat that has been answered, so that it starts no
// election. A loop that is busy notes the contact when it finishes the leader's request.
func (t *transport) noteContact(local *raft.Raft, request *raft.AppendEntriesRequest) {
	// Each read sends a heartbeat, and waking the loop for all of them would slow reads.
	const recent = 5 * time.Millisecond
	if time.Since(local.LastContact()) < recent {
		return
	}
	select {
	case t.relayed <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// follows reports whether a member already follows the sender of a request, in
// the term of that request.
func follows(local *raft.Raft, request *raft.AppendEntriesRequest) bool {
	_, leader := local.LeaderWithID()
	return local.State() == raft.Follower && leader == raft.ServerID(request.ID) && local.CurrentTerm() == request.Term
}
