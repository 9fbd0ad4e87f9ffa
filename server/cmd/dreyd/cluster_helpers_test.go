package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// testCluster is members that each reach each other through a proxy of their own.
type testCluster struct {
	t       testing.TB
	members []*member
	links   map[[2]*member]*proxy
}

type member struct {
	*process
	name, peerAddress string
	store             dreyv1.StoreClient
	cluster           dreyv1.ClusterClient
}

func newMember(t testing.TB, name string) *member {
	m := &member{process: newProcess(t), name: name, peerAddress: freeAddress(t)}
	conn := connect(t, m.address, eager)
	m.store, m.cluster = dreyv1.NewStoreClient(conn), dreyv1.NewClusterClient(conn)
	return m
}

// newCluster starts nothing.
func newCluster(t testing.TB, size int, args ...string) *testCluster {
	c := &testCluster{t: t, links: map[[2]*member]*proxy{}}
	for i := range size {
		c.members = append(c.members, newMember(t, fmt.Sprint("n", i)))
	}
	for _, from := range c.members {
		from.args = append([]string{"--node", from.name, "--peers", c.peersOf(from), "--election-timeout", "300ms"}, args...)
	}
	return c
}

func (c *testCluster) peersOf(from *member) string {
	peers := []string{from.name + "=" + from.peerAddress}
	for _, to := range c.others(from) {
		link := newProxy(c.t, to.peerAddress)
		c.links[[2]*member{from, to}] = link
		peers = append(peers, to.name+"="+link.address)
	}
	return strings.Join(peers, ",")
}

func startCluster(t testing.TB, size int, args ...string) *testCluster {
	return newCluster(t, size, args...).start()
}

// startPlainCluster starts three members with no proxies and no tuning.
func startPlainCluster(t testing.TB) *testCluster {
	c := &testCluster{t: t}
	var peers []string
	for i := range 3 {
		m := newMember(t, fmt.Sprint("n", i))
		c.members, peers = append(c.members, m), append(peers, m.name+"="+m.peerAddress)
	}
	for _, m := range c.members {
		m.args = []string{"--node", m.name, "--peers", strings.Join(peers, ",")}
	}
	return c.start()
}

func (c *testCluster) start() *testCluster {
	for _, m := range c.members {
		m.start()
	}
	c.awaitVoters()
	return c
}

func (c *testCluster) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(other *member) bool { return other == m })
}

func (c *testCluster) dial() *client.Client {
	var addresses []string
	for _, m := range c.members {
		addresses = append(addresses, m.address)
	}
	return dial(c.t, nil, addresses...)
}

func (c *testCluster) isolate(m *member) {
	for ends, link := range c.links {
		if ends[0] == m || ends[1] == m {
			link.cut()
		}
	}
}

func (c *testCluster) heal() {
	for _, link := range c.links {
		if link.loseReplies.Load() {
			link.heal()
		}
	}
}

// view returns nil if the member does not answer.
func (m *member) view(stale bool) *dreyv1.ListMembersResponse {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	list, _ := m.cluster.ListMembers(ctx, &dreyv1.ListMembersRequest{Stale: stale})
	return list
}

// leader waits for a leader that a majority follows.
func (c *testCluster) leader() (leader *member) {
	c.t.Helper()
	eventually(c.t, "there is a leader", func() bool {
		for _, leader = range c.members {
			if leader.view(true).GetLeader() == leader.name && leader.view(false).GetLeader() == leader.name {
				return true
			}
		}
		return false
	})
	return leader
}

// awaitVoters waits until every member is up to date, and knows that all vote.
func (c *testCluster) awaitVoters() {
	c.t.Helper()
	for _, m := range c.members {
		eventually(c.t, m.name+" sees all vote", func() bool {
			list := m.view(false).GetMembers()
			return len(list) == len(c.members) && !slices.ContainsFunc(list, func(m *dreyv1.Member) bool { return !m.GetVoter() })
		})
	}
}

// ownCopy returns what the member itself holds.
func (m *member) ownCopy() (backup []byte) {
	stream, err := m.store.Backup(within(m.t, patience), &dreyv1.BackupRequest{Stale: true})
	for err == nil {
		var piece *dreyv1.BackupResponse
		piece, err = stream.Recv()
		backup = append(backup, piece.GetData()...)
	}
	return backup
}

func (c *testCluster) awaitEqualCopies() {
	c.t.Helper()
	eventually(c.t, "all hold the same", func() bool {
		first := c.members[0].ownCopy()
		return len(first) > 0 && !slices.ContainsFunc(c.members[1:], func(m *member) bool { return !bytes.Equal(m.ownCopy(), first) })
	})
	c.wantEqualHashes()
}

// stepDowns counts the times that a leader has given up for want of a majority.
func (c *testCluster) stepDowns() (count int) {
	for _, m := range c.members {
		count += strings.Count(m.log(), "stepping down")
	}
	return count
}
