package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	keyPrefix  = "/key/"
	valueBytes = 256
)

func key(index int) string { return fmt.Sprintf("%s%08d", keyPrefix, index) }

// value is what a key holds once it has been put so many times. etcd counts
// that as the key's version, so every row that is read can be verified. It does
// not compress.
func value(index int, version int64) string {
	random := rand.NewPCG(uint64(index), uint64(version))
	bytes := make([]byte, 0, valueBytes)
	for len(bytes) < valueBytes {
		bytes = binary.LittleEndian.AppendUint64(bytes, random.Uint64())
	}
	return string(bytes)
}

// verify checks that rows are the count keys from first, each with the value of its version.
func verify(rows []*mvccpb.KeyValue, first, count int) error {
	if len(rows) != count {
		return fmt.Errorf("got %d rows from %s, want %d", len(rows), key(first), count)
	}
	for i, row := range rows {
		index, err := strconv.Atoi(strings.TrimPrefix(string(row.Key), keyPrefix))
		if err != nil || index != first+i || string(row.Value) != value(index, row.Version) {
			return fmt.Errorf("got a wrong row for %s: version %d of %q", key(first+i), row.Version, row.Key)
		}
	}
	return nil
}

// A dataset is numbered keys in a cluster, and the version of each that the
// cluster has acknowledged. Two goroutines must not put one key at once.
type dataset struct {
	versions []atomic.Int64
	order    []int // a fixed shuffle, so that neighbouring keys are not neighbouring revisions
}

func newDataset(keys int) *dataset {
	return &dataset{make([]atomic.Int64, keys), rand.New(rand.NewPCG(1, 1)).Perm(keys)}
}

// nth returns the index of a key. No key comes again before all have come.
func (d *dataset) nth(n int) int { return d.order[n%len(d.order)] }

func (d *dataset) put(ctx context.Context, client *clientv3.Client, index int) error {
	version := &d.versions[index]
	if _, err := client.Put(ctx, key(index), value(index, version.Load()+1)); err != nil {
		return err
	}
	version.Add(1)
	return nil
}

// putAll puts every key once, in transactions.
func (d *dataset) putAll(ctx context.Context, client *clientv3.Client) error {
	const batch, clients = 100, 4
	return inParallel(clients, (len(d.order)+batch-1)/batch, func(n int) error {
		indexes := d.order[n*batch : min((n+1)*batch, len(d.order))]
		var puts []clientv3.Op
		for _, index := range indexes {
			puts = append(puts, clientv3.OpPut(key(index), value(index, d.versions[index].Load()+1)))
		}
		if _, err := client.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
		for _, index := range indexes {
			d.versions[index].Add(1)
		}
		return nil
	})
}

// read reads count keys from first in one request, and verifies them.
func (d *dataset) read(ctx context.Context, client *clientv3.Client, first, count int) error {
	var options []clientv3.OpOption
	if count > 1 {
		options = append(options, clientv3.WithRange(key(first+count)))
	}
	response, err := client.Get(ctx, key(first), options...)
	if err != nil {
		return err
	}
	for i, row := range response.Kvs[:min(count, len(response.Kvs))] {
		if want := d.versions[first+i].Load(); row.Version != want {
			return fmt.Errorf("%s is at version %d, want %d", row.Key, row.Version, want)
		}
	}
	return verify(response.Kvs, first, count)
}

func (d *dataset) readAll(ctx context.Context, client *clientv3.Client) error {
	return d.read(ctx, client, 0, len(d.order))
}

// compact drops every old revision, and returns when they have left the database.
func compact(ctx context.Context, client *clientv3.Client) error {
	now, err := client.Get(ctx, "revision")
	if err != nil {
		return err
	}
	_, err = client.Compact(ctx, now.Header.Revision, clientv3.WithCompactPhysical())
	return err
}

// inParallel calls do with each number below count. A goroutine stops at its first error.
func inParallel(goroutines, count int, do func(n int) error) error {
	var next atomic.Int64
	var group sync.WaitGroup
	failures := make([]error, goroutines)
	for g := range goroutines {
		group.Go(func() {
			for n := int(next.Add(1)) - 1; n < count && failures[g] == nil; n = int(next.Add(1)) - 1 {
				failures[g] = do(n)
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
