package main

import (
	"context"
	"errors"
	"flag"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var earlier = flag.String("earlier-dreyd", "", "the `file` of the first release's dreyd, to upgrade a cluster from")

func TestUpgradeFromAnEarlierRelease(t *testing.T) {
	if *earlier == "" {
		t.Skip("needs -earlier-dreyd")
	}
	c, ctx := newCluster(t, 3, "--snapshot-after", "200KiB"), within(t, 5*patience)
	for _, m := range c.members {
		m.program = *earlier
	}
	all := c.start().dial()
	_, err := all.CompareMembers(ctx)
	wantError(t, err, errors.ErrUnsupported)
	_, err = all.Count(ctx, drey.Range{})
	wantError(t, err, errors.ErrUnsupported)
	l := startLoad(t, c)
	for upgraded, m := range c.members {
		l.awaitWrites()
		c.wantNewWritesRefused(ctx, l)
		m.stop()
		m.program = ""
		m.start()
		// Each member is rebuilt, and so each kind sends snapshots to each.
		for _, wiped := range c.members {
			c.awaitVoters()
			wiped.wipe()
			wiped.start()
			c.awaitVoters()
			l.awaitWrites()
			eventually(t, "a large write is taken", func() bool {
				_, err := wiped.store.Put(ctx, &dreyv1.PutRequest{Key: []byte("large"), Value: make([]byte, 3<<20)})
				return err == nil
			})
			c.awaitHashesOfFirst(upgraded + 1)
			// The client finds a member that has the new reads, whoever leads.
			if values, err := all.GetMany(ctx, client.Get([]byte("warm"))); err != nil || string(values[0]) != "up" {
				t.Fatalf("GetMany gives %q (%v)", values, err)
			}
		}
	}
	eventually(t, "increments are taken", func() bool { return l.counted() > 0 })

	must(t, all.SetHistory(ctx, time.Hour))

	late := c.others(c.leader())[0]
	late.wipe()
	late.program = *earlier
	late.start().awaitLog("is too old for it")
	counted := l.counted()
	eventually(t, "increments go on without a member", func() bool { return l.counted() > counted+10 })
	late.wipe()
	late.program = ""
	late.start()
	c.awaitVoters()
	l.check(all)
	c.awaitEqualCopies()
}

// wantNewWritesRefused is for a cluster in which some member is of the earlier release.
func (c *testCluster) wantNewWritesRefused(ctx context.Context, l *load) {
	c.t.Helper()
	for _, m := range c.members {
		var err error
		eventually(c.t, m.name+" answers", func() bool {
			_, err = dreyv1.NewDataClient(connect(c.t, m.address)).Increment(ctx, &dreyv1.IncrementRequest{Key: []byte("counter"), Delta: 1})
			return status.Code(err) != codes.Unavailable
		})
		if m.program == "" && status.Code(err) != codes.FailedPrecondition || m.program != "" && status.Code(err) != codes.Unimplemented {
			c.t.Fatalf("%s answers an increment with %v", m.name, err)
		}
	}
	wantError(c.t, c.dial().SetHistory(ctx, time.Hour), errors.ErrUnsupported)
	refused := l.refused.Load()
	eventually(c.t, "the load's increments are refused", func() bool { return l.refused.Load() > refused })
	if counted := l.counted(); counted > 0 {
		c.t.Fatalf("%d increments were taken", counted)
	}
}

// awaitHashesOfFirst waits until so many members give the same hash, and the rest are too old to.
func (c *testCluster) awaitHashesOfFirst(upgraded int) {
	eventually(c.t, "only the earlier members give no hash", func() bool {
		comparison, err := dial(c.t, nil, c.members[2].address).CompareMembers(within(c.t, 20*time.Second))
		must(c.t, err)
		for i, member := range comparison.Members {
			if member.Diverged {
				c.t.Fatalf("the comparison is %+v", comparison)
			}
			if i < upgraded && member.Err != nil || i >= upgraded && !errors.Is(member.Err, errors.ErrUnsupported) {
				return false
			}
		}
		return true
	})
}
