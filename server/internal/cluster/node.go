// Package cluster makes a replica one member of a cluster, on hashicorp/raft.
//
// Any member takes any call. It passes a write on to the leader, and for a read
// asks the leader how far it must catch up first.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/replica"
)

// Node is a running member.
type Node struct {
	*replica.Replica
	config Config
	run    string // tells this process from earlier ones of the same name
	disk   *disk
	port   *port
	peers  *peers
	alarm  *alarm
	server *grpc.Server // of the Peer service

	seat     atomic.Pointer[seat] // nil until the member has founded or joined a cluster
	changing sync.Mutex           // is held for a change of members
	reign    era[raft.ServerID]   // of one leader, or of none
	unbroken era[struct{}]        // in which watchers miss nothing

	claimant       atomic.Pointer[string] // a member that has greeted this one as one of its cluster
	forwardedBytes atomic.Int64           // of the writes in flight that others passed on

	running context.Context
	stop    context.CancelCauseFunc
	work    sync.WaitGroup
}

// seat is a member's place in a cluster.
type seat struct {
	*raft.Raft
	transport *transport
	ticks     *tickLimiter
	cluster   string
	founders  []string // their runs, if this run founded it
	admitted  uint64   // the index by which it had given up its vote, if it joined
}

// Start starts a member. One that has no log yet goes on, in the background,
// to found a cluster or to join one.
func Start(config Config) (n *Node, err error) {
	n = &Node{config: config, run: rand.Text()}
	n.running, n.stop = context.WithCancelCause(context.Background())
	n.peers = &peers{node: n, conns: map[channel]*grpc.ClientConn{}, heard: map[string]hearsay{}}
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open() (err error) {
	if n.port, err = listen(n); err != nil {
		return err
	}
	n.disk, err = openDisk(n.running, &n.config, n.stop)
	if err != nil {
		return err
	}
	n.alarm, err = loadAlarm(n.disk.log, n.config.Logger)
	if err != nil {
		return err
	}
	n.Replica, err = replica.Open(n.running, n.disk.dataDir, n.config.Store, func() { n.unbroken.end(errRestored, struct{}{}) })
	if err != nil {
		return err
	}
	context.AfterFunc(n.Alive(), func() { n.stop(context.Cause(n.Alive())) })
	// Before the port is served, so that no member with a log is taken for blank.
	if err := n.resume(); err != nil {
		return err
	}
	n.server = newPeerServer(n)
	n.work.Go(n.port.serve)
	n.work.Go(func() { _ = n.server.Serve(n.port.calls) }) // fails only by being stopped
	if n.seat.Load() == nil {
		n.work.Go(func() {
			if err := n.join(); err != nil {
				n.stop(err)
			}
		})
	}
	return nil
}

// sit starts Raft on whatever the disk holds.
func (n *Node) sit(s *seat) (err error) {
	s.transport, s.ticks = newTransport(n.port, n.disk.logger), newTickLimiter()
	snapshots := snapshotStore{n.disk.snapshots, n.disk}
	if s.Raft, err = raft.NewRaft(n.raftConfig(), n.stateMachine(), n.disk.log, n.disk.log, snapshots, s.transport); err != nil {
		return errors.Join(err, s.transport.Close())
	}
	s.transport.local.Store(s.Raft)
	n.seat.Store(s)
	n.work.Go(func() { n.relay(s) })
	n.work.Go(func() { n.followLeaders(s) })
	n.every(100*time.Millisecond, func() { n.moveTime(s) })
	n.every(100*time.Millisecond, func() { n.snapshotIfDue(s) })
	n.every(50*time.Millisecond, func() { n.promoteJoiners(s) })
	n.every(250*time.Millisecond, func() { n.meetMembers(s) })
	return nil
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(n.config.Name), n.disk.logger
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = n.config.ElectionTimeout, n.config.ElectionTimeout, n.config.ElectionTimeout
	c.CommitTimeout = 20 * time.Millisecond // how soon an idle follower hears of a commit
	c.SnapshotThreshold = math.MaxUint64    // snapshotIfDue decides
	c.NoSnapshotRestoreOnStart = true       // and resume
	c.ShutdownOnRemove = false
	return c
}

func (n *Node) every(period time.Duration, chore func()) {
	n.work.Go(func() {
		for ok := true; ok; ok = sleep(n.running, period) {
			chore()
		}
	})
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Running ends, with the cause, if the member fails.
func (n *Node) Running() context.Context { return n.running }

// Healthy reports whether the member has a vote and knows of a leader.
func (n *Node) Healthy() bool {
	_, leader := n.reign.current()
	return leader != "" && n.votes() && n.running.Err() == nil
}

// votes is false of a member that is joining or was removed. It serves nobody,
// so that it is never taken for one that could stand in for another.
func (n *Node) votes() bool {
	s := n.seat.Load()
	if s == nil || n.State().Index < s.admitted {
		return false
	}
	member, ok := s.member(n.config.Name)
	return ok && member.Suffrage == raft.Voter
}

// Unbroken ends once a watcher that is opened now may have missed a write.
func (n *Node) Unbroken() context.Context {
	ctx, _ := n.unbroken.current()
	return ctx
}

// Resign hands over the lead, if this member has it, to spare the others a timeout.
func (n *Node) Resign() {
	s := n.seat.Load()
	if s == nil || n.running.Err() != nil || s.State() != raft.Leader || len(s.voters()) < 2 {
		return
	}
	// Raft waits for as long as it takes to dial an heir that is down.
	result := make(chan error, 1)
	go func() { result <- n.await(s.LeadershipTransfer()) }()
	err := context.DeadlineExceeded
	select {
	case err = <-result:
	case <-time.After(min(2*n.config.ElectionTimeout, 2*time.Second)):
	}
	if err != nil {
		n.config.Logger.Warn("cannot hand over the lead", "error", status.Convert(err).Message())
	}
}

var errStopping = fault.NotApplied("this member is stopping")

// Close stops the member.
func (n *Node) Close() (err error) {
	n.stop(errStopping)
	if n.port != nil {
		n.port.close()
	}
	if n.server != nil {
		n.server.Stop()
	}
	n.work.Wait()
	n.peers.keep(nil)
	if s := n.seat.Load(); s != nil {
		err = s.Shutdown().Error()
	}
	if n.Replica != nil {
		err = errors.Join(err, n.Replica.Close())
	}
	if n.disk != nil {
		err = errors.Join(err, n.disk.close())
	}
	return err
}
