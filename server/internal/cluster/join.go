package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/peerpb"
)

// joiner brings a member that has no log into a cluster.
//
// Such a member cannot know whether the cluster is new, or whether it
// has been wiped and has forgotten what it promised. So it keeps Raft off until
// one of two things is sure:
//
//  1. Every one of its peers says that no election has been held. It then founds
//     the cluster, with the same first entry as they. A majority would not do: two
//     wiped members would found a rival to the one that holds the data.
//  2. The leader has committed a change that takes away its vote. It then catches
//     up like any new member, and is given the vote back.
type joiner struct {
	local *localMember
	peers *peers
	disk  *disk

	// clusterMember names a member that has greeted this one as part of its cluster.
	clusterMember atomic.Pointer[string]
}

func (j *joiner) noteClusterMember(name string) { j.clusterMember.Store(&name) }

// join returns once the disk is ready for Raft to start on, or the member is stopping.
func (j *joiner) join() (identity, error) {
	others := slices.DeleteFunc(j.local.config.Peers.names(), func(name string) bool { return name == j.local.config.Name })
	if len(others) == 0 {
		return j.foundAlone()
	}
	for report := time.Now().Add(time.Second); ; {
		cards, obstacle := j.peers.greetAll(others)
		if obstacle == nil {
			obstacle = j.checkFounders(cards)
		}
		if obstacle == nil || slices.ContainsFunc(cards, j.countedAsFounder) {
			return j.found(j.local.config.Peers.clusterName(), cards)
		}
		leader, refusal := j.askAdmission(cards)
		if cluster := leader.GetCluster(); cluster != "" {
			j.local.config.Logger.Info("joining the cluster", "cluster", cluster)
			id := identity{cluster: cluster, admitted: leader.GetAppliedIndex()}
			return id, j.disk.setIdentity(j.local.config.Name, id)
		}
		if time.Now().After(report) {
			j.local.config.Logger.Warn("waiting to found or join a cluster", "why", errors.Join(obstacle, refusal))
			report = time.Now().Add(10 * time.Second)
		}
		if !sleep(j.local.running, 50*time.Millisecond) {
			return identity{}, errStopping
		}
	}
}

// foundAlone founds a cluster of one. That one may have grown since, and this
// member have been wiped, with nobody in --peers to ask. So it first listens for
// members that greet it. In case it misses them, no two such clusters share a
// name: their logs would seem to match, and differ.
func (j *joiner) foundAlone() (identity, error) {
	const listenFor = 1500 * time.Millisecond // The others greet their members more often than this.
	if !sleep(j.local.running, listenFor) {
		return identity{}, errStopping
	}
	if other := j.clusterMember.Load(); other != nil {
		return identity{}, fmt.Errorf("%s is in a cluster that has this member, so it founds no other; to join that one, name all of its members in --peers", *other)
	}
	return j.found(fmt.Sprintf("%s (%.8s)", j.local.config.Name, j.local.run), nil)
}

// checkFounders returns why the peers with these cards cannot found a cluster together.
func (j *joiner) checkFounders(cards []*peerpb.Card) error {
	cluster := j.local.config.Peers.clusterName()
	for _, card := range cards {
		// Founding makes the term 1, and the first election raises it.
		if card.GetTerm() > 1 || card.GetCluster() != "" && card.GetCluster() != cluster {
			return fmt.Errorf("%s is already in a cluster", card.GetName())
		}
		if card.GetPeers() != cluster {
			return fmt.Errorf("--peers names %s here, but %s at %s; make them agree", cluster, card.GetPeers(), card.GetName())
		}
	}
	return nil
}

// countedAsFounder reports whether a peer founded the cluster on the word of
// this very process, which has therefore forgotten nothing.
func (j *joiner) countedAsFounder(card *peerpb.Card) bool {
	return slices.Contains(card.GetFounders(), j.local.run)
}

// askAdmission returns the card of the leader, if one has taken away this member's vote.
func (j *joiner) askAdmission(cards []*peerpb.Card) (leader *peerpb.Card, refusals error) {
	ctx, cancel := context.WithTimeout(j.local.running, j.local.config.leaderWait())
	defer cancel()
	for _, card := range cards {
		if card.GetCluster() == "" {
			continue
		}
		leader, err := j.peers.client(card.GetName()).Admit(ctx, j.local.card())
		if err == nil {
			return leader, nil
		}
		refusals = errors.Join(refusals, fmt.Errorf("%s says: %s", card.GetName(), status.Convert(err).Message()))
	}
	return nil, refusals
}

// found writes the start of a new cluster's history.
func (j *joiner) found(cluster string, cards []*peerpb.Card) (identity, error) {
	var members raft.Configuration
	for _, name := range j.local.config.Peers.names() {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(j.local.config.Peers[name])})
	}
	var founders []string
	for _, card := range cards {
		if card.GetCluster() == "" {
			founders = append(founders, card.GetRun())
		}
	}
	d, id := j.disk, identity{cluster: cluster, founders: founders}
	j.local.config.Logger.Info("founding the cluster", "cluster", cluster)
	empty, err := j.local.replica.Empty()
	if err == nil {
		err = d.setIdentity(j.local.config.Name, id)
	}
	if err != nil {
		return identity{}, err
	}
	_, encoder := raft.NewInmemTransport("") // Raft only asks it to encode addresses.
	if empty {
		err = raft.BootstrapCluster(raftConfig(&j.local.config, d.logger), d.log, d.log, d.snapshots, encoder, members)
	} else {
		err = j.foundOnData(members, encoder)
	}
	return id, err
}

// foundOnData starts the history with a snapshot in place of a first entry, so
// that every later member has to fetch it.
func (j *joiner) foundOnData(members raft.Configuration, encoder raft.Transport) error {
	if err := j.local.replica.Adopt(); err != nil {
		return err
	}
	snapshot, err := j.local.replica.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Release()
	sink, err := j.disk.snapshots.Create(raft.SnapshotVersionMax, 1, 1, members, 1, encoder)
	if err != nil {
		return err
	}
	if err := snapshot.Persist(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}
