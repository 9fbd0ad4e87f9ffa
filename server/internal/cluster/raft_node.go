package cluster

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
)

// identity says which cluster a member is in, and how it came to be there.
type identity struct {
	cluster string
	// founders has the runs of the other founders, if this run founded the cluster.
	founders []string
	// admitted is the index by which the member had given up its vote, if it joined.
	admitted uint64
}

// raftNode is a running instance of Raft.
type raftNode struct {
	*raft.Raft
	identity
	transport *transport
	running   context.Context
}

// newRaftNode takes over via, and closes it if Raft cannot start.
func newRaftNode(local *localMember, id identity, machine stateMachine, via *transport) (*raftNode, error) {
	d := machine.disk
	started, err := raft.NewRaft(raftConfig(&local.config, d.logger), machine, d.log, d.log, snapshotStore{d.snapshots, d}, via)
	if err != nil {
		return nil, errors.Join(err, via.Close())
	}
	via.local.Store(started)
	return &raftNode{Raft: started, identity: id, transport: via, running: local.running}, nil
}

func raftConfig(config *Config, logger hclog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(config.Name), logger
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = config.ElectionTimeout, config.ElectionTimeout, config.ElectionTimeout
	c.CommitTimeout = 20 * time.Millisecond // An idle follower hears of a commit this soon.
	c.SnapshotThreshold = math.MaxUint64    // snapshotIfDue decides when to take one.
	c.NoSnapshotRestoreOnStart = true       // resume restores one only if the data lacks it.
	c.ShutdownOnRemove = false
	return c
}

// await waits for a future, which Raft may never resolve once it is stopping. Its
// error is a status that says whether the operation may have taken effect.
func (r *raftNode) await(future raft.Future) error {
	resolved := make(chan error, 1)
	go func() { resolved <- future.Error() }()
	var err error
	select {
	case err = <-resolved:
	case <-r.running.Done():
		err = raft.ErrRaftShutdown
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return fault.NotApplied(err.Error()) // It never entered the log.
	}
	return status.Errorf(codes.Unavailable, "%v; the call may or may not have been applied", err)
}

// propose puts an entry in the log, with this member's time.
func (r *raftNode) propose(entry *peerpb.Entry) (raft.ApplyFuture, error) {
	entry.Time = time.Now().UnixNano()
	encoded, err := proto.Marshal(entry)
	if err != nil {
		return nil, err
	}
	return r.Apply(encoded, 0), nil
}

// commit proposes an entry that changes no key, and waits until it is applied.
func (r *raftNode) commit(entry *peerpb.Entry) error { return r.apply(entry).Err }

// apply proposes an entry, and waits for its outcome.
func (r *raftNode) apply(entry *peerpb.Entry) replica.Outcome {
	future, err := r.propose(entry)
	if err == nil {
		err = r.await(future)
	}
	if err != nil {
		return replica.Outcome{Err: err}
	}
	return future.Response().(replica.Outcome)
}

// members returns the latest configuration in the log, committed or not.
func (r *raftNode) members() []raft.Server { return r.GetConfiguration().Configuration().Servers }

func (r *raftNode) names() (names []string) {
	for _, member := range r.members() {
		names = append(names, string(member.ID))
	}
	return names
}

func (r *raftNode) member(name string) (raft.Server, bool) {
	for _, member := range r.members() {
		if string(member.ID) == name {
			return member, true
		}
	}
	return raft.Server{}, false
}

func (r *raftNode) voters() (ids []raft.ServerID) {
	for _, member := range r.members() {
		if member.Suffrage == raft.Voter {
			ids = append(ids, member.ID)
		}
	}
	return ids
}
