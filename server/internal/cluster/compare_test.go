package cluster

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func TestJudge(t *testing.T) {
	// Members are named by digits. A dot stands for no hash.
	for _, c := range []struct{ hashes, before, want string }{
		{"aaa", "012", ""},
		{"aba", "", "1"},
		{"abc", "", "012"},
		{"ab.", "", "01"},
		{"aa.", "02", "2"},
		{"a..", "0", "0"},
		{"bb...", "01", "01"},
		{"aabb", "", "0123"},
	} {
		var members []*dreyv1.MemberHash
		for i, hash := range c.hashes {
			members = append(members, &dreyv1.MemberHash{Name: string(rune('0' + i)), Hash: []byte(strings.Trim(string(hash), "."))})
		}
		got := judge(members, func(name string) bool { return strings.Contains(c.before, name) })
		if !slices.Equal(got, strings.Split(c.want, "")) {
			t.Errorf("%s, after %q: %v have diverged, want %q", c.hashes, c.before, got, c.want)
		}
	}
}

func TestMemberWithoutAHashSaysWhy(t *testing.T) {
	idle, err := replica.Open(t.Context(), "", drey.Options{InMemory: true}, nil)
	must(t, err)
	defer idle.Close()
	for _, want := range []string{"too old", "does not answer", "did not apply"} {
		ask := func(ctx context.Context) (hashSteps, error) {
			switch want {
			case "too old":
				return nil, status.Error(codes.Unimplemented, "")
			case "does not answer":
				<-ctx.Done()
				return nil, fault.Status(ctx.Err())
			}
			return hashLocally(ctx, idle, []byte("lane")), nil
		}
		synctest.Test(t, func(t *testing.T) {
			h := newHasher(t.Context(), "n1", time.Minute)
			h.prepare(ask)
			h.finish()
			if got := h.result(); len(got.GetHash()) > 0 || !strings.Contains(got.GetProblem(), want) || got.GetUnsupported() != (want == "too old") {
				t.Errorf("got %v, want a problem with %q", got, want)
			}
		})
	}
}

func TestAlarmKeepsTheLatestVerdict(t *testing.T) {
	config, stable := testConfig(t), raft.NewInmemStore()
	must(t, stable.Set(verdictKey, []byte{}))
	a, err := loadAlarm(stable, config.Logger)
	must(t, err)
	a.adopt(&peerpb.Verdict{Index: 9, Diverged: []string{"n1"}})
	a.adopt(&peerpb.Verdict{Index: 8})
	a.adopt(nil)
	restarted, err := loadAlarm(stable, config.Logger)
	if must(t, err); !a.raisedFor("n1") || !restarted.raisedFor("n1") || a.raisedFor("n0") {
		t.Fatalf("the verdict is %v, and after a restart %v", a.latest(), restarted.latest())
	}
}
