package main

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/server/client"
)

// Only a program that embeds the store can have put such a value.
func TestHugeValueIsRefusedAndNeverPassedOver(t *testing.T) {
	if testing.Short() {
		t.Skip("compresses 1 GiB")
	}
	t.Parallel()
	server, key := newProcess(t), []byte("huge")
	storetest.PutHuge(t, server.dir, "files", string(key))
	c, ctx := dial(t, nil, server.start().address).Bucket("files"), within(t, patience)
	_, err := c.Get(ctx, key)
	wantError(t, err, drey.ErrValueSize)
	err = nil
	for _, err = range c.Scan(ctx, drey.Range{}) {
	}
	wantError(t, err, drey.ErrValueSize)
	_, err = c.Increment(ctx, key, 1)
	wantError(t, err, collections.ErrNotInteger)
	if equal, err := c.Txn(ctx, []client.Condition{client.Equals(key, nil)}); equal || err != nil {
		t.Errorf("comparing it with an empty value gave %t, %v", equal, err)
	}
	if deleted, err := c.Txn(ctx, []client.Condition{client.Exists(key)}, client.Delete(key)); !deleted || err != nil {
		t.Errorf("deleting it gave %t, %v", deleted, err)
	}
}
