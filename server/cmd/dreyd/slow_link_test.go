package main

import (
	"flag"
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
			e.c.links[[2]*member{e.follower, e.leader}].rate.Store(*linkRate)
			return putAt(t, e.follower)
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

// sideBySide runs subtests that mostly wait, without taking up the few places
// that parallel tests share.
func sideBySide[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var all sync.WaitGroup
	for name, c := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	all.Wait()
}
