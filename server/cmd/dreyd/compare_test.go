package main

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
)

// wantEqualHashes compares until every member has given a hash, and fails at
// once if any two differ.
func (c *testCluster) wantEqualHashes() {
	c.t.Helper()
	all := c.dial()
	eventually(c.t, "every member gives a hash", func() bool {
		comparison, err := all.CompareMembers(within(c.t, patience))
		must(c.t, err)
		members := comparison.Members
		if slices.ContainsFunc(members, func(m client.MemberHash) bool { return m.Err != nil }) {
			return false
		}
		differs := func(m client.MemberHash) bool { return m.Diverged || !bytes.Equal(m.Hash, members[0].Hash) }
		if len(members) != len(c.members) || slices.ContainsFunc(members, differs) {
			c.t.Fatalf("the comparison is %+v", comparison)
		}
		return true
	})
}

func (m *member) alarmed() (names []string) {
	for _, listed := range m.view(true).GetMembers() {
		if listed.GetDiverged() {
			names = append(names, listed.GetName())
		}
	}
	return names
}

func TestDivergedMemberRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	c, metrics := newCluster(t, 3), freeAddress(t)
	sound, altered := c.members[0], c.members[1]
	sound.args = append(sound.args, "--metrics", metrics)
	meter := metered{sound.process, "http://" + metrics + "/metrics"}
	put(t, c.start().dial(), "balance", "100")
	c.awaitEqualCopies()
	wantOutput := func(command string, wantCode int, mention string) {
		t.Helper()
		eventually(t, command+" says "+mention, func() bool {
			output, code := run(t, "member", command, "--server", sound.address, "--timeout", patience.String())
			return code == wantCode && strings.Contains(output, mention)
		})
	}

	altered.stop()
	wantOutput("compare", 1, "the data of n1 was not compared")
	db, err := drey.Open(filepath.Join(altered.dir, "data"), nil)
	must(t, err)
	must(t, errors.Join(db.Put([]byte("balance"), []byte("900")), db.Close()))
	altered.start()
	wantOutput("compare", 1, "the data of n1 has diverged")
	wantOutput("list", 0, "ALARM: the data of n1")
	meter.await("dreyd_raft_diverged_members", 1)
	for _, m := range c.members {
		m.awaitLog("the members' data differs")
	}

	for _, m := range c.members {
		m.kill()
	}
	sound.start()
	eventually(t, "the alarm outlives a restart", func() bool { return slices.Equal(sound.alarmed(), []string{"n1"}) })

	altered.wipe()
	altered.start()
	c.members[2].start()
	c.awaitVoters()
	wantOutput("compare", 0, "HASH AT INDEX")
	for _, m := range c.members {
		eventually(t, m.name+" clears the alarm", func() bool { return len(m.alarmed()) == 0 })
	}
}

func TestLoneServerComparesNothing(t *testing.T) {
	t.Parallel()
	_, err := dial(t, nil, startLone(t).address).CompareMembers(within(t, patience))
	wantCode(t, err, codes.FailedPrecondition, "runs alone")
}
