package main

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// applied returns how much of the log the member has applied.
func (m *member) applied() (index uint64) {
	for _, listed := range m.view(true).GetMembers() {
		if listed.GetName() == m.name {
			index = listed.GetAppliedIndex()
		}
	}
	return index
}

func TestReadsBesideLapsingKeysAddFewEntries(t *testing.T) {
	t.Parallel()
	c, ctx := startCluster(t, 3, "--election-timeout", "1s"), within(t, patience)
	const keys, apart = 5000, 5 * time.Millisecond
	writes := []client.Write{client.Put([]byte("lasting"), nil)}
	for i := range keys {
		writes = append(writes, client.PutTTL(fmt.Appendf(nil, "%04d", i), nil, time.Duration(i+1)*apart))
	}
	_, err := c.dial().Txn(ctx, nil, writes...)
	must(t, err)
	written, leader := time.Now(), c.leader()

	start, before := time.Now(), leader.applied()
	for i := range 300 {
		m := c.members[i%len(c.members)]
		eventually(t, "a read is answered", func() bool {
			key, want := []byte("lasting"), codes.OK
			if lapsed := int(time.Since(written)/apart) - 2; i%50 == 0 && lapsed >= 0 {
				key, want = fmt.Appendf(nil, "%04d", lapsed), codes.NotFound
			}
			_, err := m.store.Get(ctx, &dreyv1.GetRequest{Key: key})
			if code := status.Code(err); code != want && code != codes.Unavailable {
				t.Fatalf("%s answers for %s with %v, want %v", m.name, key, err, want)
			}
			return status.Code(err) == want
		})
	}
	added, took := leader.applied()-before, time.Since(start)
	if most := uint64(8*took.Seconds()) + 8; added > most {
		t.Fatalf("the log grew by %d entries in %v, want at most %d", added, took, most)
	}
	c.wantEqualHashes()
}

func TestNoReadShowsAKeyPastItsTime(t *testing.T) {
	t.Parallel()
	c, ctx, key := startCluster(t, 1).dial(), within(t, patience), []byte("fleeting")
	for name, shows := range map[string]func(context.Context) bool{
		"Get": func(ctx context.Context) bool {
			_, err := c.Get(ctx, key)
			return err != drey.ErrNotFound //nolint:errorlint // It is never wrapped.
		},
		"GetMany": func(ctx context.Context) bool {
			values, err := c.GetMany(ctx, client.Get(key))
			return err != nil || values[0] != nil
		},
		"Count": func(ctx context.Context) bool {
			count, err := c.Count(ctx, drey.Range{})
			return err != nil || count > 0
		},
		"Scan": func(ctx context.Context) bool {
			for range c.Scan(ctx, drey.Range{}) {
				return true
			}
			return false
		},
		"Backup": func(ctx context.Context) bool {
			var backup bytes.Buffer
			return c.Backup(ctx, &backup) != nil || bytes.Contains(backup.Bytes(), key)
		},
	} {
		const ttl = 10 * time.Millisecond
		must(t, c.PutTTL(ctx, key, nil, ttl))
		time.Sleep(ttl + time.Millisecond)
		if shows(ctx) {
			t.Errorf("%s shows the key, or fails", name)
		}
	}
}
