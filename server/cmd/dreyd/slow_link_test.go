package main

import (
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var (
	linkRate  = flag.Int64("link-rate", 80<<10, "the `bytes` a second of a slow link")
	linkValue = flag.Int("link-value", 1000<<10, "the `bytes` of the value that crosses it")
)

// slowCluster starts two members, so that every write needs the link between them.
// Clients reach each through a proxy too.
func slowCluster(t *testing.T, args ...string) (*testCluster, map[*member]*proxy) {
	c := newCluster(t, 2, append(args, "--election-timeout", "3s")...)
	fronts := map[*member]*proxy{}
	for _, m := range c.members {
		fronts[m] = newProxy(t, m.address)
		m.args = append(m.args, "--advertise", fronts[m].address)
	}
	return c.start(), fronts
}

// With the default flags, the value takes 13 seconds to cross each slow link.
func TestLargeWriteCrossesASlowLink(t *testing.T) {
	t.Parallel()
	key, value := []byte("large"), randomBytes(*linkValue)
	limit := patience + 2*time.Duration(int64(len(value)) / *linkRate)*time.Second
	type ends struct {
		leader, follower *member
		c                *testCluster
		fronts           map[*member]*proxy
	}
	putAt := func(t *testing.T, m *member) error {
		_, err := m.store.Put(within(t, limit), &dreyv1.PutRequest{Key: key, Value: value})
		return err
	}
	sideBySide(t, map[string]func(*testing.T, ends) error{
		"from the leader": func(t *testing.T, e ends) error {
			e.c.links[[2]*member{e.leader, e.follower}].rate.Store(*linkRate)
			return putAt(t, e.leader)
		},
		"to the leader": func(t *testing.T, e ends) error {
			// While the link is fast, gRPC widens its window, which then queues more.
			_, err := e.follower.store.Put(within(t, patience), &dreyv1.PutRequest{Key: key, Value: make([]byte, 8<<20)})
			must(t, err)
			e.c.links[[2]*member{e.follower, e.leader}].rate.Store(*linkRate)
			before, written := e.leader.applied(), make(chan error, 1)
			go func() { written <- putAt(t, e.follower) }()
			time.Sleep(time.Second)
			_, err = e.follower.cluster.ListMembers(within(t, limit), new(dreyv1.ListMembersRequest))
			must(t, err)
			time.Sleep(time.Second)
			if e.leader.applied() > before {
				t.Error("a read waited behind the write")
			}
			return <-written
		},
		"from the client": func(t *testing.T, e ends) error {
			for _, front := range e.fronts {
				front.rate.Store(*linkRate)
			}
			return dial(t, nil, e.fronts[e.leader].address).Put(within(t, limit), key, value)
		},
	}, func(t *testing.T, write func(*testing.T, ends) error) {
		c, fronts := slowCluster(t, "--stall-timeout", "5s")
		leader := c.leader()
		term := leader.view(true).GetTerm()
		must(t, write(t, ends{leader, c.others(leader)[0], c, fronts}))
		_, err := leader.store.Put(within(t, patience), &dreyv1.PutRequest{Key: []byte("later")})
		must(t, err)
		if now := leader.view(true).GetTerm(); now != term {
			t.Errorf("the term went from %d to %d", term, now)
		}
		c.wantEqualHashes()
	})
}

// catchUpOverSlowLink has a follower fall behind, and then fetch a snapshot while
// the leader needs it for a majority. It returns how often a leader stepped down
// meanwhile.
func catchUpOverSlowLink(c *testCluster, snapshotBytes int, rate int64) (stepDowns int) {
	leader, all := c.leader(), c.dial()
	behind, other := c.others(leader)[0], c.others(leader)[1]
	behind.kill()
	installs, compactions := strings.Count(behind.log(), "Installed remote snapshot"), strings.Count(leader.log(), "compacting logs")
	put(c.t, all, "large", string(randomBytes(snapshotBytes)))
	eventually(c.t, "the leader cuts its log twice", func() bool {
		put(c.t, all, "filler", string(randomBytes(snapshotBytes/16)))
		return strings.Count(leader.log(), "compacting logs") > compactions+1
	})
	link := c.links[[2]*member{leader, behind}]
	link.rate.Store(rate)
	defer link.rate.Store(0)
	behind.start()
	eventually(c.t, "the follower knows the leader", func() bool { return behind.view(true).GetLeader() != "" })
	before := c.stepDowns()
	other.kill()
	put(c.t, all, "later", "")
	stepDowns = c.stepDowns() - before
	if strings.Count(behind.log(), "Installed remote snapshot") == installs {
		c.t.Fatal("the follower needed no snapshot")
	}
	other.start()
	return stepDowns
}

// The snapshot takes twice the election timeout to arrive.
func TestSnapshotCrossesASlowLink(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "--election-timeout", "2s", "--snapshot-after", "100KiB")
	if stepDowns := catchUpOverSlowLink(c, 1<<20, 256<<10); stepDowns > 0 {
		t.Errorf("the leader stepped down %d times", stepDowns)
	}
	c.wantEqualHashes()
}

// sideBySide runs subtests that mostly wait, without taking up the few places
// that parallel tests share.
func sideBySide[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var all sync.WaitGroup
	for name, c := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	all.Wait()
}
