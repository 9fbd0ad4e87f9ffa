package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func TestClusterTellsARepeatedWrite(t *testing.T) {
	t.Parallel()
	only := startCluster(t, 1).members[0]
	must(t, loseReply(t, newProxy(t, only.address), dial(t, nil, only.address)))
}

func TestFollowersServeAndKeysLapseInAnIdleCluster(t *testing.T) {
	t.Parallel()
	c, ctx, key := startCluster(t, 3), within(t, patience), []byte("key")
	followers := c.others(c.leader())
	eventually(t, "a follower takes a write", func() bool {
		_, err := followers[0].store.Put(ctx, &dreyv1.PutRequest{Key: key, Value: key})
		return err == nil
	})
	eventually(t, "the other answers a read", func() bool {
		got, err := followers[1].store.Get(ctx, &dreyv1.GetRequest{Key: key})
		if status.Code(err) != codes.Unavailable && !bytes.Equal(got.GetValue(), key) {
			t.Fatalf("it has %v (%v)", got, err)
		}
		return err == nil
	})
	must(t, c.dial().PutTTL(ctx, key, key, 200*time.Millisecond))
	for _, m := range c.members {
		eventually(t, "the key lapses on "+m.name, func() bool {
			_, err := m.store.Get(ctx, &dreyv1.GetRequest{Key: key, Stale: true})
			return status.Code(err) == codes.NotFound
		})
	}
	c.wantEqualHashes()
}

func TestCutOffLeaderServesOnlyStaleReads(t *testing.T) {
	t.Parallel()
	c, ctx, key := startCluster(t, 3), within(t, patience), []byte("key")
	all := c.dial()
	put(t, all, "key", "old")
	c.awaitEqualCopies()
	old := c.leader()
	watch, err := old.store.Watch(ctx, new(dreyv1.WatchRequest))
	must(t, err)
	_, err = watch.Recv()
	must(t, err)

	c.isolate(old)
	_, err = old.store.Get(within(t, 100*time.Millisecond), &dreyv1.GetRequest{Key: key})
	wantCode(t, err, codes.DeadlineExceeded, "") // though it may still think that it leads
	put(t, all, "key", "new")
	_, err = old.store.Get(ctx, &dreyv1.GetRequest{Key: key})
	wantCode(t, err, codes.Unavailable, "leader")
	if got, err := old.store.Get(ctx, &dreyv1.GetRequest{Key: key, Stale: true}); string(got.GetValue()) != "old" {
		t.Fatalf("a stale read gave %v (%v)", got, err)
	}
	_, err = watch.Recv()
	wantCode(t, err, codes.Unavailable, "lost touch")
	health, err := grpc_health_v1.NewHealthClient(connect(t, old.address)).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_NOT_SERVING {
		t.Fatalf("the health is %v (%v)", health, err)
	}
	c.heal()
	c.awaitEqualCopies()
}

func TestClientLeavesAServerThatGoesSilent(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	fronts := map[*member]*proxy{}
	for _, m := range c.members {
		fronts[m] = newProxy(t, m.address)
		m.args = append(m.args, "--advertise", fronts[m].address)
	}
	leader := c.start().leader()
	one := dial(t, nil, fronts[leader].address)
	eventually(t, "the client has met the others", func() bool {
		put(t, one, "key", "old")
		return fronts[c.others(leader)[0]].used() && fronts[c.others(leader)[1]].used()
	})
	c.isolate(leader)
	fronts[leader].cut()
	put(t, one, "key", "new")
	eventually(t, "stale reads move on too", func() bool {
		value, _ := one.Stale().Get(within(t, patience), []byte("key"))
		return string(value) == "new"
	})
	c.heal()
	fronts[leader].heal()
	c.wantEqualHashes()
}

// One member holds a write and another missed it. The third had it, and is wiped.
func TestWipedMemberNeitherVotesNorFounds(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	all, holder := c.dial(), c.leader()
	behind, wiped := c.others(holder)[0], c.others(holder)[1]
	behind.kill()
	put(t, all, "key", "acknowledged")
	eventually(t, "the holder has applied it", func() bool { return bytes.Contains(holder.ownCopy(), []byte("acknowledged")) })
	holder.kill()
	wiped.wipe()
	wiped.start()
	behind.start()
	wantNoAnswer := func() {
		t.Helper()
		_, err := all.Get(within(t, 2*time.Second), []byte("key"))
		wantError(t, err, context.DeadlineExceeded)
	}
	wantNoAnswer()
	behind.wipe()
	behind.start()
	wantNoAnswer()

	// With two of three lost, the way back is to found a cluster on what is left.
	behind.kill()
	wiped.kill()
	for _, part := range []string{"log", "snapshots"} {
		must(t, os.RemoveAll(filepath.Join(holder.dir, part)))
	}
	holder.args = []string{"--node", holder.name, "--peers", holder.name + "=" + holder.peerAddress}
	holder.start()
	wantValue(t, all, "key", "acknowledged")
}

func TestWipedMemberRejoinsOnceAllAreBack(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	all := c.dial()
	put(t, all, "key", "acknowledged")
	for _, m := range c.members {
		m.kill()
	}
	c.members[0].wipe()
	for _, m := range c.members {
		m.start()
	}
	eventually(t, "the wiped one serves", func() bool { return c.members[0].view(false) != nil })
	if list := c.members[0].view(true).GetMembers(); !list[0].GetVoter() {
		t.Fatalf("it serves without a vote: %v", list)
	}
	c.awaitVoters()
	c.members[1].kill() // so that its vote is needed
	put(t, all, "other", "")
	wantValue(t, all, "key", "acknowledged")
	c.members[1].start()
	c.wantEqualHashes()
}

func TestLeaderStopsWithoutAnHeir(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	leader := c.leader()
	c.others(leader)[0].kill()
	leader.stop()
}

func TestRestartRestoresOnlyIfItMust(t *testing.T) {
	t.Parallel()
	const restoring = "restoring the latest snapshot"
	only := startCluster(t, 1, "--snapshot-after", "10KiB").members[0]
	c, value := dial(t, nil, only.address), string(randomBytes(20<<10))
	put(t, c, "early", value)
	only.awaitLog("snapshot complete")
	put(t, c, "late", "too")
	for _, mustRestore := range []bool{false, true} {
		if only.kill(); mustRestore { // as if it had died between storing a snapshot and restoring it
			must(t, os.RemoveAll(filepath.Join(only.dir, "data")))
		}
		if restored := strings.Contains(only.start().log(), restoring); restored != mustRestore {
			t.Fatalf("restored is %v, want %v", restored, mustRestore)
		}
		wantValue(t, c, "early", value)
		wantValue(t, c, "late", "too")
	}
}

func TestClusterGrowsFromABackupAndShrinks(t *testing.T) {
	t.Parallel()
	ctx, source := within(t, patience), dial(t, nil, startLone(t).address)
	put(t, source.Bucket("users"), "ada", "Lovelace")
	must(t, source.PutTTL(ctx, []byte("fleeting"), nil, time.Second))
	var backup bytes.Buffer
	must(t, source.Backup(ctx, &backup))

	c := newCluster(t, 1)
	first := c.members[0]
	restore(t, filepath.Join(first.dir, "data"), backup.Bytes())
	c.start()
	members := func(wantCode int, mention string, args ...string) {
		t.Helper()
		output, code := run(t, append([]string{"member", "--server", first.address, "--timeout", patience.String()}, args...)...)
		if code != wantCode || !strings.Contains(output, mention) {
			t.Fatalf("member %v: exit code %d, output: %s", args, code, output)
		}
	}
	members(1, "no majority", "remove", "n0")
	members(1, "no member is named", "remove", "n9")
	members(1, "is the address of n0", "add", "n9="+first.peerAddress)
	members(1, "HOST:PORT", "add", "n9=nowhere")

	for _, name := range []string{"n1", "n2"} {
		m := newMember(t, name)
		c.members = append(c.members, m)
		m.args = []string{"--node", name, "--peers", c.peersOf(m)}
		members(0, "", "add", name+"="+m.peerAddress)
		members(0, "joining", "list")
		m.start()
		c.awaitVoters()
	}
	c.awaitEqualCopies()

	members(0, "", "remove", "n0")
	first.stop()
	c.members = c.members[1:]
	c.awaitVoters()
	rest := c.dial()
	wantValue(t, rest.Bucket("users"), "ada", "Lovelace")
	eventually(t, "the restored key lapses", func() bool {
		_, err := rest.Get(ctx, []byte("fleeting"))
		return err == drey.ErrNotFound //nolint:errorlint // it is never wrapped
	})
	c.wantEqualHashes()
}

func TestRivalClusterIsKeptOut(t *testing.T) {
	t.Parallel()
	c, rival := startCluster(t, 1), newMember(t, "n1")
	rival.args = []string{"--node", "n1", "--peers", "n1=" + rival.peerAddress, "--log-level", "debug"}
	own := dial(t, nil, rival.start().address)
	put(t, own, "key", "its own")
	must(t, c.dial().AddMember(within(t, patience), "n1", rival.peerAddress))
	rival.awaitLog("in another cluster")
	put(t, c.dial(), "key", "another")
	wantValue(t, own, "key", "its own")
}

func TestWipedFounderOfAGrownClusterFoundsNoRival(t *testing.T) {
	t.Parallel()
	c, second := startCluster(t, 1), newMember(t, "n1")
	founder, all := c.members[0], c.dial()
	put(t, all, "key", "acknowledged")
	c.members = append(c.members, second)
	second.args = []string{"--node", "n1", "--peers", c.peersOf(second)}
	must(t, all.AddMember(within(t, patience), "n1", second.peerAddress))
	second.start()
	c.awaitVoters()

	// If it hears from nobody it must found a cluster, but never pass for the first.
	second.kill()
	founder.wipe()
	founder.args = append(founder.args, "--log-level", "debug")
	put(t, dial(t, nil, founder.start().address), "key", "of another cluster")
	second.start()
	founder.awaitLog("in another cluster")
}

func TestLargestValueOutlivesAWipedLeader(t *testing.T) {
	c := startPlainCluster(t)
	all, value := c.dial(), string(randomBytes(64<<20))
	put(t, all, "large", value)
	wiped := c.leader()
	wiped.wipe()
	put(t, all, "small", "later")
	wiped.start()
	c.awaitVoters()
	c.wantEqualHashes()
	c.others(wiped)[0].kill() // so that its vote is needed
	put(t, all, "last", "")
	wantValue(t, all, "small", "later")
	wantValue(t, dial(t, nil, wiped.address).Stale(), "large", value)
}
