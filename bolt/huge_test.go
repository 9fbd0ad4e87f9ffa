package bolt_test

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bolt"
	"github.com/dreydb/drey/internal/storetest"
)

// Only package drey can have put such a value.
func TestAHugeValueDoesNotPassForAMissingOne(t *testing.T) {
	if testing.Short() {
		t.Skip("compresses 1 GiB")
	}
	path := newPath(t)
	storetest.PutHuge(t, path, string(widgets), "huge")
	db := open(t, path, nil)
	for _, read := range []func(*bolt.Bucket){
		func(b *bolt.Bucket) { b.Get([]byte("huge")) },
		func(b *bolt.Bucket) { b.Cursor().First() },
		func(b *bolt.Bucket) { _ = b.ForEach(func(_, _ []byte) error { return nil }) },
	} {
		for _, transact := range []func(func(*bolt.Tx) error) error{db.View, db.Update} {
			expectIs(t, transact(func(tx *bolt.Tx) error { read(tx.Bucket(widgets)); return nil }), drey.ErrValueSize)
		}
	}
	expectIs(t, bolt.Compact(open(t, newPath(t), nil), db, 0), drey.ErrValueSize)
	must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(widgets).Delete([]byte("huge")) }))
}
