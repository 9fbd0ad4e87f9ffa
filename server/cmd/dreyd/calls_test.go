package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func checkGetMany(t *testing.T, c *client.Client) {
	ctx, a := within(t, patience), []byte("a")
	put(t, c, "a", "1")
	put(t, c, "empty", "")
	put(t, c.Bucket("inner"), "a", "2")
	values, err := c.GetMany(ctx, client.Get(a), client.Get([]byte("missing")), client.Get([]byte("empty")), client.Get(a).In("inner"), client.Get(a).In("nowhere"), client.Get(a))
	must(t, err)
	if got := fmt.Sprintf("%q", values); got != `["1" "" "" "2" "" "1"]` || values[1] != nil || values[2] == nil || values[4] != nil {
		t.Fatalf("got %#v", values)
	}
	if values, err := c.GetMany(ctx); err != nil || len(values) != 0 {
		t.Fatalf("no lookups gave %q (%v)", values, err)
	}
	_, err = c.GetMany(ctx, client.Get(a), client.Lookup{})
	wantError(t, err, drey.ErrKeySize)
	put(t, c, "large", string(make([]byte, 1<<20)))
	_, err = c.GetMany(ctx, slices.Repeat([]client.Lookup{client.Get([]byte("large"))}, 65)...)
	wantCode(t, err, codes.ResourceExhausted, "fewer keys")

	// Two keys that are always written together are never seen apart.
	var writer sync.WaitGroup
	defer writer.Wait()
	writing, done := context.WithCancel(ctx)
	writer.Go(func() {
		defer done()
		for i := range 30 {
			if _, err := c.Txn(ctx, nil, client.Put(a, fmt.Append(nil, i)).In("x"), client.Put(a, fmt.Append(nil, i)).In("y")); err != nil {
				t.Error(err)
			}
		}
	})
	lookups := slices.Repeat([]client.Lookup{client.Get(a).In("x"), client.Get(a).In("y")}, 500)
	for writing.Err() == nil {
		values, err := c.GetMany(ctx, lookups...)
		if must(t, err); len(slices.CompactFunc(values, slices.Equal)) != 1 {
			t.Fatal("the values are not from one snapshot")
		}
	}
}

func bucketsOf(t *testing.T, c *client.Client) (names []string) {
	t.Helper()
	for name, err := range c.Buckets(within(t, patience)) {
		must(t, err)
		names = append(names, name)
	}
	return names
}

func checkBuckets(t *testing.T, c *client.Client) {
	ctx := within(t, patience)
	var last error
	for _, last = range c.Buckets(ctx) {
	}
	wantError(t, last, drey.ErrBucketNotFound)
	// The names fill several messages.
	var names []string
	var writes []client.Write
	for i := range 200 {
		names = append(names, fmt.Sprintf("%03d\xff%s", i, strings.Repeat("n", 1000)))
		writes = append(writes, client.Put([]byte("k"), nil).In(names[i], "inner"))
	}
	_, err := c.Txn(ctx, nil, writes...)
	must(t, err)
	if got := bucketsOf(t, c); !slices.Equal(got, names) || len(bucketsOf(t, c.Bucket(names[0], "inner"))) != 0 {
		t.Fatalf("got %d buckets, want %d in order", len(got), len(names))
	}
}

func checkCount(t *testing.T, c *client.Client) {
	ctx := within(t, patience)
	_, err := c.Count(ctx, drey.Range{})
	wantError(t, err, drey.ErrBucketNotFound)
	for _, key := range []string{"a1", "a2", "b"} {
		put(t, c, key, "value")
	}
	put(t, c.Bucket("inner"), "a3", "")
	for prefix, want := range map[string]int64{"": 3, "a": 2, "c": 0} {
		if got, err := c.Count(ctx, drey.Prefix([]byte(prefix))); err != nil || got != want {
			t.Errorf("%d keys (%v) have the prefix %q, want %d", got, err, prefix, want)
		}
	}
	if got, err := c.Estimate(ctx, drey.Prefix([]byte("a"))); err != nil || got != (drey.Extent{Keys: 2, Bytes: 14}) {
		t.Errorf("the estimate is %+v (%v)", got, err)
	}
}

func checkIncrement(t *testing.T, c *client.Client) {
	ctx, key := within(t, patience), []byte("n")
	wantSum := func(want int64) func(int64, error) {
		return func(got int64, err error) {
			t.Helper()
			if err != nil || got != want {
				t.Fatalf("the sum is %d (%v), want %d", got, err, want)
			}
		}
	}
	wantSum(5)(c.Increment(ctx, key, 5))
	wantSum(-2)(c.IncrementTTL(ctx, key, -7, time.Millisecond))
	_, err := c.Increment(ctx, key, math.MinInt64)
	wantError(t, err, collections.ErrOverflow)
	_, err = c.IncrementTTL(ctx, key, 1, 0)
	wantCode(t, err, codes.InvalidArgument, "above zero")
	_, err = c.Increment(ctx, nil, 1)
	wantError(t, err, drey.ErrKeySize)
	time.Sleep(2 * time.Millisecond)
	wantValue(t, c, "n", "-2")

	put(t, c, "text", "1.5")
	_, err = c.Increment(ctx, []byte("text"), 1)
	wantError(t, err, collections.ErrNotInteger)
	wantValue(t, c, "text", "1.5")

	window := []byte("window")
	wantSum(1)(c.IncrementTTL(ctx, window, 1, time.Hour))
	first, err := c.Expiry(ctx, window)
	must(t, err)
	wantSum(2)(c.IncrementTTL(ctx, window, 1, 2*time.Hour))
	if second, err := c.Expiry(ctx, window); err != nil || first.IsZero() || !second.Equal(first) {
		t.Fatalf("the expiry went from %v to %v (%v)", first, second, err)
	}
}

func TestGetManyGivesExpiriesWithoutValues(t *testing.T) {
	t.Parallel()
	server, ctx := startLone(t), within(t, patience)
	must(t, dial(t, nil, server.address).PutTTL(ctx, []byte("a"), []byte("1"), time.Hour))
	response, err := dreyv1.NewDataClient(connect(t, server.address)).GetMany(ctx, &dreyv1.GetManyRequest{
		Lookups: []*dreyv1.Lookup{{Key: []byte("a")}, {Key: []byte("b")}}, OmitValues: true, WithExpiry: true,
	})
	must(t, err)
	if a, b := response.GetResults()[0], response.GetResults()[1]; !a.GetFound() || a.GetValue() != nil || a.GetExpiry() == nil || b.GetFound() {
		t.Fatalf("got %v", response)
	}
}
