package main

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const longRange = 10_000

// A row is one kind of request. A round of it is a fixed number of them.
type row struct {
	name     string
	clients  int
	requests int
	// request makes the nth request of the run.
	request func(ctx context.Context, c *contender, n int) error
	// prepare, if set, comes before each round and is not timed.
	prepare func(ctx context.Context, c *contender) error
}

// The reads follow the puts, so they meet a database that is still being written.
var rows = []row{
	{name: "Put", clients: 1, requests: 200, request: putOne},
	{name: "Put, 64 clients", clients: 64, requests: 1500, request: putOne},
	{name: "Get", clients: 1, requests: 300, request: readRange(1)},
	{name: "Get, 64 clients", clients: 64, requests: 1500, request: readRange(1)},
	{name: "Range of 100", clients: 1, requests: 100, request: readRange(100)},
	{name: "Range of 100, 16 clients", clients: 16, requests: 200, request: readRange(100)},
	{name: "Range of 10,000", clients: 1, requests: 3, request: readRange(longRange)},
	{name: "Lease: grant, put, revoke", clients: 1, requests: 25, request: useLease},
}

// compaction drops an old revision of every key.
var compaction = row{
	name: "Compaction", clients: 1, requests: 1,
	prepare: func(ctx context.Context, c *contender) error { return c.data.putAll(ctx, c.client) },
	request: func(ctx context.Context, c *contender, _ int) error { return compact(ctx, c.client) },
}

func putOne(ctx context.Context, c *contender, n int) error {
	return c.data.put(ctx, c.client, c.data.nth(n))
}

func readRange(count int) func(context.Context, *contender, int) error {
	return func(ctx context.Context, c *contender, n int) error {
		// A stride keeps the reads from following the order of the puts.
		const stride = 7919
		first := c.data.nth(n*stride) % (len(c.data.order) - count + 1)
		return c.data.read(ctx, c.client, first, count)
	}
}

func useLease(ctx context.Context, c *contender, _ int) error {
	lease, err := c.client.Grant(ctx, 3600)
	if err != nil {
		return err
	}
	if _, err := c.client.Put(ctx, "/leased", "held", clientv3.WithLease(lease.ID)); err != nil {
		return err
	}
	_, err = c.client.Revoke(ctx, lease.ID)
	return err
}
