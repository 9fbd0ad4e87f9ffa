package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
	"github.com/dreydb/drey/server/internal/data"
)

// The same calls must do the same on a lone server and on a cluster. It runs
// alone and with a patient cluster, since its large values can bring on elections.
func TestAPI(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"lone":    func(t *testing.T) string { return startLone(t).address },
		"cluster": func(t *testing.T) string { return startCluster(t, 3, "--election-timeout", "2s").members[0].address },
	} {
		t.Run(name, func(t *testing.T) {
			root := dial(t, nil, start(t))
			t.Run("backup", func(t *testing.T) { checkBackup(t, root) })
			t.Run("reserved", func(t *testing.T) { checkReserved(t, root) })
			t.Run("feed", func(t *testing.T) { checkFeed(t, root) })
			for name, check := range map[string]func(*testing.T, *client.Client){
				"keys": checkKeys, "txn": checkTxn, "expiry": checkExpiry, "snapshot": checkScanSnapshot,
				"watch": checkWatch, "large": checkLarge, "refusals": checkRefusals,
				"many": checkGetMany, "buckets": checkBuckets, "count": checkCount, "increment": checkIncrement,
			} {
				t.Run(name, func(t *testing.T) { check(t, root.Bucket(name)) })
			}
		})
	}
}

func wantRows(t *testing.T, rows iter.Seq2[client.Row, error], want string) {
	t.Helper()
	var got []string
	for row, err := range rows {
		must(t, err)
		got = append(got, fmt.Sprintf("%s=%s", row.Key, row.Value))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got the rows %v, want %s", got, want)
	}
}

func wantCode(t *testing.T, err error, want codes.Code, mention string) {
	t.Helper()
	if status.Code(err) != want || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got the error %v, want %v and a mention of %q", err, want, mention)
	}
}

func checkKeys(t *testing.T, c *client.Client) {
	ctx, all := within(t, patience), drey.Range{}
	_, err := c.Get(ctx, []byte("a"))
	wantError(t, err, drey.ErrBucketNotFound)
	wantError(t, err, drey.ErrNotFound)
	must(t, c.Delete(ctx, []byte("a")))
	for _, key := range []string{"a", "b", "c", "d"} {
		put(t, c, key, key+key)
	}
	put(t, c, "empty", "")
	put(t, c.Bucket("\xff\x00"), "a", "inner")
	wantValue(t, c, "empty", "")
	wantValue(t, c, "a", "aa")
	wantRows(t, c.Backward(ctx, drey.Range{Start: []byte("b"), End: []byte("d")}), "c=cc b=bb")
	wantRows(t, c.Scan(ctx, drey.Prefix([]byte("z"))), "")

	must(t, c.Delete(ctx, []byte("a")))
	must(t, c.DeleteRange(ctx, drey.Range{Start: []byte("c"), End: []byte("e")}))
	wantRows(t, c.Scan(ctx, all), "b=bb empty=")
	_, err = c.Get(ctx, []byte("a"))
	wantError(t, err, drey.ErrNotFound)

	must(t, c.Clear(ctx))
	wantRows(t, c.Scan(ctx, all), "")
	wantValue(t, c.Bucket("\xff\x00"), "a", "inner")
	must(t, c.DeleteBucket(ctx, "\xff\x00"))
	err = nil
	for _, err = range c.Bucket("\xff\x00").Keys(ctx, all) {
	}
	wantError(t, err, drey.ErrBucketNotFound)
}

func checkTxn(t *testing.T, c *client.Client) {
	ctx, a, b := within(t, patience), []byte("a"), []byte("b")
	put(t, c, "a", "")
	for i, step := range []struct {
		conditions []client.Condition
		holds      bool
	}{
		{nil, true},
		{[]client.Condition{client.Exists(a), client.Missing(b), client.Equals(a, nil)}, true},
		{[]client.Condition{client.Missing(a).In("nowhere")}, true},
		{[]client.Condition{client.Exists(a), client.Missing(a)}, false},
		{[]client.Condition{client.Equals(b, nil)}, false},
		{[]client.Condition{client.Equals(a, b)}, false},
	} {
		key := fmt.Append(nil, i)
		succeeded, err := c.Txn(ctx, step.conditions, client.Put(key, a), client.Put(key, a).In("inner"))
		must(t, err)
		for _, bucket := range []*client.Client{c, c.Bucket("inner")} {
			if written, err := bucket.Has(ctx, key); err != nil || succeeded != step.holds || written != step.holds {
				t.Errorf("step %d: succeeded is %v and written %v (%v), want %v", i, succeeded, written, err, step.holds)
			}
		}
	}
	_, err := c.Txn(ctx, nil, client.Delete(a), client.Put(nil, a))
	wantError(t, err, drey.ErrKeySize)
	wantValue(t, c, "a", "")
}

func checkExpiry(t *testing.T, c *client.Client) {
	ctx, key, before := within(t, patience), []byte("lease"), time.Now()
	must(t, c.PutTTL(ctx, key, key, time.Hour))
	if expiry, err := c.Expiry(ctx, key); err != nil || expiry.Before(before.Add(time.Hour)) || expiry.After(time.Now().Add(time.Hour+time.Millisecond)) {
		t.Fatalf("the expiry is %v (%v), want an hour after %v", expiry, err, before)
	}
	for _, ttl := range []time.Duration{0, 20 * time.Millisecond} {
		put(t, c, "lease", "held")
		must(t, c.PutTTL(ctx, key, key, ttl))
		time.Sleep(ttl + 2*time.Millisecond)
		_, err := c.Get(ctx, key)
		wantError(t, err, drey.ErrNotFound)
	}
}

func checkScanSnapshot(t *testing.T, c *client.Client) {
	const count = 300 // of values that together outgrow every buffer on the way
	ctx, value := within(t, patience), make([]byte, 32<<10)
	var writes []client.Write
	for i := range count {
		writes = append(writes, client.Put(fmt.Appendf(nil, "%03d", i), value))
	}
	_, err := c.Txn(ctx, nil, writes...)
	must(t, err)
	seen := 0
	for row, err := range c.Scan(ctx, drey.Range{}) {
		if must(t, err); seen == 0 {
			must(t, c.Clear(ctx))
		}
		if string(row.Key) != fmt.Sprintf("%03d", seen) || !bytes.Equal(row.Value, value) {
			t.Fatalf("row %d is %q, of %d bytes", seen, row.Key, len(row.Value))
		}
		seen++
	}
	if seen != count {
		t.Fatalf("the scan saw %d rows, want %d", seen, count)
	}
}

func checkWatch(t *testing.T, c *client.Client) {
	ctx, a, b := within(t, patience), []byte("a"), []byte("b")
	watcher, err := c.Bucket("inner").Watch(ctx, drey.Range{End: []byte("x")})
	must(t, err)
	inner := c.Bucket("inner")
	must(t, inner.PutTTL(ctx, a, b, time.Hour))
	expiry, err := inner.Expiry(ctx, a)
	must(t, err)
	_, err = inner.Txn(ctx, nil, client.Put(b, nil), client.Put([]byte("y"), a), client.Delete(a))
	must(t, err)
	must(t, inner.DeleteRange(ctx, drey.Range{Start: b}))
	must(t, c.DeleteBucket(ctx, "inner"))
	for _, want := range []drey.Change{
		{Kind: drey.KeyPut, Key: a, Value: b, Expiry: expiry, Last: true},
		{Kind: drey.KeyPut, Key: b, Value: []byte{}},
		{Kind: drey.KeyDeleted, Key: a, Last: true},
		{Kind: drey.RangeDeleted, Range: drey.Range{Start: b, End: []byte("x")}, Last: true},
		{Kind: drey.BucketDeleted, Last: true},
	} {
		if got, err := watcher.Next(ctx); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got the change %+v (%v), want %+v", got, err, want)
		}
	}
	_, err = watcher.Next(within(t, time.Millisecond))
	wantError(t, err, context.DeadlineExceeded)
	watcher.Close()
	_, err = watcher.Next(ctx)
	wantError(t, err, drey.ErrClosed)
}

func randomBytes(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(bytes) // never fails
	return bytes
}

func checkLarge(t *testing.T, c *client.Client) {
	if testing.Short() {
		t.Skip("moves 64 MiB")
	}
	ctx, key, value := within(t, patience), randomBytes(1<<16-1), randomBytes(64<<20+1)
	wantError(t, c.Put(ctx, key, value), drey.ErrValueSize)
	watcher, err := c.Watch(ctx, drey.Range{})
	must(t, err)
	must(t, c.Put(ctx, key, value[1:]))
	if got, err := c.Get(ctx, key); err != nil || !bytes.Equal(got, value[1:]) {
		t.Fatalf("got back %d other bytes (%v)", len(got), err)
	}
	if change, err := watcher.Next(ctx); err != nil || !bytes.Equal(change.Value, value[1:]) {
		t.Fatalf("a watcher got %d other bytes (%v)", len(change.Value), err)
	}

	_, err = c.Txn(ctx, nil, client.Put(key, value[:33<<20]), client.Put(key, value[:33<<20]))
	if wantCode(t, err, codes.ResourceExhausted, "64 MiB"); errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatal("a refusal was taken for an unknown outcome")
	}
}

func checkRefusals(t *testing.T, c *client.Client) {
	ctx, key := within(t, patience), []byte("key")
	_, err := c.Get(ctx, nil)
	wantError(t, err, drey.ErrKeySize)
	_, err = c.Bucket("").Watch(ctx, drey.Range{})
	wantError(t, err, drey.ErrKeySize)
	wantError(t, c.Put(ctx, make([]byte, 1<<16), nil), drey.ErrKeySize)
	wantCode(t, c.DeleteRange(ctx, drey.Range{}), codes.InvalidArgument, "every key")
	wantCode(t, c.PutTTL(ctx, key, key, 200*365*24*time.Hour), codes.InvalidArgument, "100 years")

	over, cancel := context.WithCancel(ctx)
	cancel()
	err = c.Put(over, key, key)
	if wantError(t, err, context.Canceled); errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatal("a write that was never sent has an unknown outcome")
	}
}

func checkReserved(t *testing.T, root *client.Client) {
	ctx := within(t, patience)
	_, err := root.Bucket(data.Private).Get(ctx, []byte("at"))
	wantCode(t, err, codes.InvalidArgument, "reserved")
	_, err = root.Bucket(data.Private).Watch(ctx, drey.Range{})
	wantCode(t, err, codes.InvalidArgument, "reserved")
	wantCode(t, root.DeleteBucket(ctx, data.Private), codes.InvalidArgument, "reserved")
	_, err = root.GetMany(ctx, client.Get([]byte("at")).In(data.Private))
	wantCode(t, err, codes.InvalidArgument, "reserved")
	_, err = root.Bucket(data.Private).Count(ctx, drey.Range{})
	wantCode(t, err, codes.InvalidArgument, "reserved")
	_, err = root.Bucket(data.Private).Increment(ctx, []byte("n"), 1)
	wantCode(t, err, codes.InvalidArgument, "reserved")
	if names := bucketsOf(t, root); len(names) != 1 {
		t.Errorf("the root's buckets are %q", names)
	}
}

// checkBackup expects the very stream that the library makes of the same writes.
func checkBackup(t *testing.T, root *client.Client) {
	large := randomBytes(200 << 10)
	put(t, root, "large", string(large))
	put(t, root.Bucket("users"), "ada", "Lovelace")
	var got, want bytes.Buffer
	must(t, root.Backup(within(t, patience), &got))

	db, err := drey.Open("", &drey.Options{InMemory: true})
	must(t, err)
	defer db.Close()
	must(t, db.Update(func(tx drey.Tx) error {
		users, err := tx.CreateBucket("users")
		must(t, errors.Join(err, users.Put([]byte("ada"), []byte("Lovelace")), tx.Put([]byte("large"), large)))
		_, err = tx.WriteTo(&want)
		return err
	}))
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Fatalf("the backup has %d bytes that differ from the library's %d", got.Len(), want.Len())
	}
}
