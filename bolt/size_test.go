package bolt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bolt"
	berrors "github.com/dreydb/drey/bolt/errors"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// expectExactSize makes a copy, which fails if Size is too small for it.
func expectExactSize(t *testing.T, tx *bolt.Tx) int64 {
	t.Helper()
	size := tx.Size()
	written, err := tx.WriteTo(io.Discard)
	must(t, err)
	expect(t, written, size)
	return size
}

func sizeOf(t *testing.T, db *bolt.DB) (size int64) {
	t.Helper()
	must(t, db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }))
	return size
}

// expectTightSize compares Size with the stream that has no padding.
func expectTightSize(t *testing.T, db *bolt.DB, times float64) {
	t.Helper()
	const rounding = 1024
	must(t, db.View(func(tx *bolt.Tx) error {
		if size, least := expectExactSize(t, tx), tx.UnpaddedSize(); float64(size) > times*float64(least)+rounding {
			t.Errorf("Size is %d, for %d bytes", size, least)
		}
		return nil
	}))
}

func TestSizeOfASettledStore(t *testing.T) {
	const count = 3000
	key := func(i int) []byte { return []byte{byte(i >> 8), byte(i)} }
	for name, c := range map[string]struct {
		options drey.Options
		history time.Duration
		add     func(b drey.Bucket, i int) error
	}{
		"tiny rows": {add: func(b drey.Bucket, i int) error { return b.Put(key(i), nil) }},
		"history":   {history: time.Hour, add: func(b drey.Bucket, i int) error { return b.Put(key(i), key(i)) }},
		"expiry":    {add: func(b drey.Bucket, i int) error { return b.PutTTL(key(i), nil, time.Hour) }},
		"rare expiry": {add: func(b drey.Bucket, i int) error {
			return errors.Join(b.Put(key(i), nil), b.PutTTL(key(0), nil, time.Hour))
		}},
		"empty buckets": {add: func(b drey.Bucket, i int) error {
			return storetest.ErrorOf(b.CreateBucket(string(key(i))))
		}},
		"small buckets": {add: func(b drey.Bucket, i int) error {
			child, err := b.CreateBucket(string(key(i)))
			return errors.Join(err, child.SetSequence(1), child.Put([]byte("k"), nil))
		}},
		"compressed, some large": {options: drey.Options{Compression: drey.FastCompression}, add: func(b drey.Bucket, i int) error {
			return b.Put(key(i), bytes.Repeat([]byte("abc "), 20+20_000*max(i%300-298, 0)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			store := storetest.Need(drey.Open(path, &c.options))(t)
			must(t, store.SetHistory(c.history))
			must(t, store.Update(func(tx drey.Tx) error {
				b, err := tx.CreateBucket("widgets")
				for i := 0; i < count && err == nil; i++ {
					err = c.add(b, i)
				}
				return err
			}))
			must(t, errors.Join(store.Compact(context.Background()), store.Close()))
			expectTightSize(t, open(t, path, &bolt.Options{ReadOnly: true}), 1.5)
		})
	}
}

func TestSizeOfAStoreOfVersion1(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		if v.Key != nil {
			t.Skip("package bolt takes no key")
		}
		db := open(t, v.Unpack(t), &bolt.Options{NoSync: true})
		for range 2 {
			must(t, db.Update(func(tx *bolt.Tx) error { expectExactSize(t, tx); return put("a=1")(tx) }))
		}
	}, enginetest.Closed, enginetest.Killed)
}

// changeAtRandom puts and deletes keys and buckets, some way down from b.
func changeAtRandom(random *rand.Rand, b *bolt.Bucket) error {
	key, name := fmt.Append(nil, "k", random.IntN(40)), fmt.Append(nil, "b", random.IntN(3))
	switch n := random.IntN(40); {
	case n < 14:
		child, err := b.CreateBucketIfNotExists(name)
		if err != nil {
			return err
		}
		return changeAtRandom(random, child)
	case n < 15 && b.Bucket(name) != nil:
		return b.DeleteBucket(name)
	case n < 17:
		return b.SetSequence(random.Uint64N(2))
	case n < 25:
		return b.Delete(key)
	}
	return b.Put(key, make([]byte, random.IntN(storetest.OneOf(random, 1, 100, 100, 3000, 40_000))))
}

func TestSizeFollowsEveryCommit(t *testing.T) {
	random, db := rand.New(rand.NewPCG(1, 2)), open(t, newPath(t), &bolt.Options{NoSync: true})
	must(t, db.Update(put()))
	old, err := db.Begin(false)
	must(t, err)
	for commit := range 120 {
		err := db.Update(func(tx *bolt.Tx) error {
			before := tx.Size()
			for range random.IntN(20) {
				must(t, changeAtRandom(random, tx.Bucket(widgets)))
			}
			expect(t, expectExactSize(t, tx), before)
			if commit%10 == 0 {
				return errGiveUp
			}
			return nil
		})
		expect(t, err != nil, commit%10 == 0)
		expectTightSize(t, db, 1.01)
		if commit%40 == 39 {
			must(t, db.Settle())
		}
	}
	expectExactSize(t, old)
	must(t, old.Rollback())
	expect(t, old.Size(), 0)
}

func numberedRows(count int, value string) (rows []string) {
	for i := range count {
		rows = append(rows, fmt.Sprint("foo_", i, "=", value))
	}
	return rows
}

func deleteNumbered(count int) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = tx.Bucket(widgets).Delete(fmt.Append(nil, "foo_", i))
		}
		return err
	}
}

func TestSizeFallsWhenDeletesAreMerged(t *testing.T) {
	db := filled(t, numberedRows(1000, strings.Repeat("x", 100))...)
	must(t, errors.Join(db.Settle(), db.Update(deleteNumbered(900))))
	before := sizeOf(t, db) // the first, which nothing has prepared for
	must(t, db.Settle())
	expect(t, sizeOf(t, db) < before/5, true)
}

func TestACompactedDatabaseIsSmaller(t *testing.T) {
	src, dst := filled(t, numberedRows(1000, "bar")...), open(t, newPath(t), nil)
	sizeOf(t, src)
	path := dst.Path()
	must(t, errors.Join(src.Update(deleteNumbered(5)), bolt.Compact(dst, src, 0), dst.Close()))
	expect(t, sizeOf(t, open(t, path, nil)) < sizeOf(t, src), true)
}

func TestMaxSizeGivesRoomBackAtOnce(t *testing.T) {
	const limit = 60_000
	db, rows := open(t, newPath(t), &bolt.Options{MaxSize: limit, NoSync: true}), numberedRows(50, strings.Repeat("x", 1000))
	for _, makeRoom := range []func(*bolt.Tx) error{deleteNumbered(50), func(tx *bolt.Tx) error { return tx.DeleteBucket(widgets) }} {
		must(t, errors.Join(db.Update(put(rows...)), db.Settle(), db.Update(put(rows...))))
		expectIs(t, db.Update(put("more="+strings.Repeat("x", 10_000))), berrors.ErrMaxSizeReached)
		must(t, errors.Join(db.Update(makeRoom), db.Update(put(rows...))))
		expect(t, sizeOf(t, db) <= limit, true)
	}
}
