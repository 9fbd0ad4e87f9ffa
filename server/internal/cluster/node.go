// Package cluster makes a replica one member of a cluster, on hashicorp/raft.
//
// Any member takes any call. It passes a write on to the leader, and for a read
// asks the leader how far it must catch up first.
//
// A [Node] only puts these parts together, and starts and stops them:
//
//	localMember  who this member is, and its replica and Raft instance
//	disk         the log and the snapshots
//	port         the connections to and from other members
//	transport    Raft's requests on those connections
//	peers        the gRPC clients for other members, and what they last said
//	peerService  the answers to those clients
//	joiner       founding or joining a cluster
//	leaderWatch  who leads now
//	router       getting a call to the leader
//	leader       writes, reads and the log's time, on the leader
//	membership   changes of members, on the leader
//	upgrader     when new kinds of write may enter the log
//	comparer     comparisons of the members' data, which set the alarm
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Node is a running member. Any number of goroutines may use it.
type Node struct {
	*replica.Replica
	*router
	*comparer

	local      *localMember
	disk       *disk
	port       *port
	peers      *peers
	watch      *leaderWatch
	leader     *leader
	membership *membership
	upgrader   *upgrader
	server     *grpc.Server // It serves a peerService.

	stop context.CancelCauseFunc
	work sync.WaitGroup
}

// Start starts a member. One that has no log yet goes on, in the background,
// to found a cluster or to join one.
func Start(config Config) (*Node, error) {
	running, stop := context.WithCancelCause(context.Background())
	local := &localMember{config: config, run: rand.Text(), running: running}
	via, err := listen(local)
	if err != nil {
		stop(err)
		return nil, err
	}
	n := &Node{local: local, port: via, peers: newPeers(local, via), watch: new(leaderWatch), stop: stop}
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open() error {
	if err := n.openStores(); err != nil {
		return explainKey(err)
	}
	n.leader = newLeader(n.local, n.watch)
	n.membership = &membership{local: n.local, peers: n.peers, leader: n.leader}
	n.upgrader = &upgrader{local: n.local, peers: n.peers, membership: n.membership}
	n.router = &router{local: n.local, peers: n.peers, watch: n.watch, leader: n.leader, membership: n.membership, upgrader: n.upgrader}
	n.comparer = &comparer{local: n.local, peers: n.peers, router: n.router}
	joiner := &joiner{local: n.local, peers: n.peers, disk: n.disk}

	// A member with a log starts Raft before it serves the port, so that no other
	// takes it for one without.
	id, err := resume(n.local, n.stateMachine())
	if err == nil && id != nil {
		err = n.startRaft(*id)
	}
	if err != nil {
		return err
	}
	n.server = newPeerServer(&peerService{local: n.local, peers: n.peers, joiner: joiner, leader: n.leader, membership: n.membership})
	n.work.Go(n.port.serve)
	n.work.Go(func() { _ = n.server.Serve(n.port.calls) }) // It fails only by being stopped.
	if id == nil {
		n.work.Go(func() { n.join(joiner) })
	}
	return nil
}

func (n *Node) openStores() (err error) {
	local := n.local
	n.disk, err = openDisk(local.running, &local.config, n.stop)
	if err != nil {
		return err
	}
	local.alarm, err = loadAlarm(n.disk.log, local.config.Logger)
	if err != nil {
		return err
	}
	n.Replica, err = replica.Open(local.running, n.disk.dataDir, local.config.Store, func() { n.watch.endWatches(errRestored) })
	if err != nil {
		return err
	}
	local.replica = n.Replica
	context.AfterFunc(n.Alive(), func() { n.stop(context.Cause(n.Alive())) })
	return nil
}

func (n *Node) stateMachine() stateMachine {
	return stateMachine{n.Replica, n.disk, n.local.running, n.stop}
}

// join starts Raft once the member is in a cluster, and stops the member if it cannot be.
func (n *Node) join(j *joiner) {
	id, err := j.join()
	if err == nil {
		err = n.startRaft(id)
	}
	if err != nil {
		n.stop(err)
	}
}

// startRaft starts Raft on whatever the disk holds, and the work that needs it.
func (n *Node) startRaft(id identity) error {
	r, err := newRaftNode(n.local, id, n.stateMachine(), newTransport(n.port, n.disk.logger))
	if err != nil {
		return err
	}
	n.local.raft.Store(r)
	n.work.Go(func() { relay(r, n.Replica) })
	n.work.Go(func() { n.watch.follow(r, &n.local.config) })
	n.every(100*time.Millisecond, func() { n.leader.moveTime(r) })
	n.every(100*time.Millisecond, func() { snapshotIfDue(r, n.local, n.disk) })
	n.every(50*time.Millisecond, func() { n.membership.promoteJoiners(r) })
	n.every(50*time.Millisecond, func() { n.upgrader.raiseLevel(r) })
	n.every(250*time.Millisecond, func() { n.peers.refresh(r.names()) })
	return nil
}

// every runs task in the background until the member stops, with a pause after each run.
func (n *Node) every(pause time.Duration, task func()) {
	n.work.Go(func() {
		for ok := true; ok; ok = sleep(n.local.running, pause) {
			task()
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

// Running returns a context that ends, with the cause, if the member fails.
func (n *Node) Running() context.Context { return n.local.running }

// Healthy reports whether the member has a vote and knows of a leader.
func (n *Node) Healthy() bool {
	leader, _ := n.watch.leader.get()
	return leader != "" && n.local.hasVote() && n.local.running.Err() == nil
}

// WatchContext returns a context that ends, with the cause, once a watcher that
// is opened now may have missed a write.
func (n *Node) WatchContext() context.Context { return n.watch.watchContext() }

// Members returns what this member knows of the cluster.
func (n *Node) Members() *dreyv1.ListMembersResponse { return n.membership.list() }

// Resign hands over the lead, if this member has it, to spare the others a timeout.
func (n *Node) Resign() { n.leader.resign() }

// Close stops the member.
func (n *Node) Close() (err error) {
	n.stop(errStopping)
	n.port.close()
	if n.server != nil {
		n.server.Stop()
	}
	n.work.Wait()
	n.peers.keep(nil)
	if r := n.local.raft.Load(); r != nil {
		err = r.Shutdown().Error()
	}
	if n.Replica != nil {
		err = errors.Join(err, n.Replica.Close())
	}
	if n.disk != nil {
		err = errors.Join(err, n.disk.close())
	}
	return err
}
