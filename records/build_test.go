package records

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/tuple"
)

func TestBuildGoesOnFromWhereItStopped(t *testing.T) {
	const count = 2000
	s := newStore(t)
	fill(s, items(), count)
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	table := items(NewIndex("name", func(i item) string {
		calls++
		if i.ID == count/2 {
			cancel()
		}
		return i.Name
	}))
	wantError(t, table.Build(ctx, s.DB), context.Canceled)
	storetest.WantAtMost(t, "records indexed before it stopped", calls, count/2+stepRows/2)
	s.Reopen()
	must(t, table.Build(t.Context(), s.DB))
	storetest.WantEqual(t, "records indexed, and checked at the start", calls, count+spotCheckRows)
	verify(t, s, table)

	// With nothing to build, it reads little, and needs no leave to write.
	s.Options.ReadOnly, calls = true, 0
	s.Reopen()
	must(t, table.Build(t.Context(), s.DB))
	storetest.WantAtMost(t, "records read", calls, 2*spotCheckRows)
}

func TestBuildInANestedBucket(t *testing.T) {
	s, shop := newStore(t), newShop()
	must(t, shop.Build(t.Context(), s.DB))
	wantError(t, shop.Build(t.Context(), s.DB, "a", "b"), drey.ErrBucketNotFound)
	s.MustUpdate(func(tx drey.Tx) { must(t, items().Put(storetest.CreatePath(t, tx, "a/b"), numbered(1))) })
	must(t, shop.Build(t.Context(), s.DB, "a", "b"))
	write(s, func(b drey.Bucket) {
		wantIDs(t, collect(t, shop.name.Query, b))
		must(t, bucketAt(t, b, "a", "b").MoveBucket("items", b))
		wantIDs(t, collect(t, shop.name.Query, b), 1)
	})
}

func TestBuildStopsAtARecordThatItCannotIndex(t *testing.T) {
	for mention, spoil := range map[string]func(drey.Bucket) error{
		`cannot have ("n1")`: func(b drey.Bucket) error { return items().Put(b, item{ID: 3, Name: "n1"}) },
		"takes 3003":         func(b drey.Bucket) error { return items().Put(b, item{ID: 3, Name: strings.Repeat("x", 3000)}) },
		"does not decode":    func(b drey.Bucket) error { return bucketAt(t, b, "items").Put(tuple.Append(nil, 3), []byte("{")) },
	} {
		s, shop := newStore(t), newShop()
		fill(s, items(), 4)
		write(s, func(b drey.Bucket) { must(t, spoil(b)) })
		storetest.WantMention(t, shop.Build(t.Context(), s.DB), "record (3)", mention)
		write(s, func(b drey.Bucket) { must(t, shop.Put(b, numbered(3))) })
		must(t, shop.Build(t.Context(), s.DB))
		verify(t, s, shop.Table)
	}
}

func TestAProgramWithFewerIndexesCannotWrite(t *testing.T) {
	s, fewer := newStore(t), items()
	fill(s, items(nameIndex()), 2)
	storetest.WantMention(t, fewer.Build(t.Context(), s.DB), `"name"`, "DropIndex")
	write(s, func(b drey.Bucket) {
		storetest.WantAllErrors(t, []error{
			fewer.Put(b, numbered(1)), fewer.PutTTL(b, numbered(1), time.Hour), storetest.ErrorOf(fewer.Insert(b, item{})), fewer.Delete(b, 1),
			fewer.Update(b, 1, func(*item) error { return nil }), fewer.Expire(b, 1, time.Time{}), fewer.Verify(t.Context(), b),
		}, ErrMismatch)
		wantIDs(t, collect(t, fewer.Query, b), 1, 2)

		must(t, errors.Join(fewer.DropIndex(b, "name"), fewer.DropIndex(b, "name"), fewer.Delete(b, 1)))
		storetest.WantEqual(t, "rows beside the records", storetest.CountKeys(bucketAt(t, b, "items", indexBucket)), 1)
	})

	name := nameIndex()
	must(t, items(name).Build(t.Context(), s.DB))
	write(s, func(b drey.Bucket) { wantIDs(t, collect(t, name.Query, b), 2) })
}

func shouted(i item) string { return strings.ToUpper(i.Name) }

func TestAChangedIndexIsBuiltAgain(t *testing.T) {
	for _, changed := range []Option[item]{
		nameIndex().Unique(),
		nameIndex().Partial(func(i item) bool { return i.ID > 1 }),
		NewIndex("name", shouted).Version(1),
		NewIndex("name", func(i item) Desc[string] { return DescOf(i.Name) }),
		NewMultiIndex("name", func(i item) []string { return i.Tags }),
	} {
		s, old, table := newStore(t), items(nameIndex()), items(changed)
		fill(s, old, 3)
		write(s, func(b drey.Bucket) {
			wantError(t, table.Put(b, numbered(4)), ErrMismatch)
			wantError(t, storetest.ErrorOf(selection[item]{index: table.table.indexes[0]}.newReader(b)), ErrNotBuilt)
		})
		must(t, table.Build(t.Context(), s.DB))
		verify(t, s, table)
		write(s, func(b drey.Bucket) { wantError(t, old.Put(b, numbered(4)), ErrMismatch) })
	}
}

func TestAChangedFunctionWithTheSameVersionIsNoticed(t *testing.T) {
	s, name := newStore(t), NewIndex("name", shouted)
	table := items(name)
	fill(s, items(nameIndex()), 3)
	storetest.WantMention(t, table.Build(t.Context(), s.DB), `"name"`, "Version")
	write(s, func(b drey.Bucket) {
		storetest.WantAllErrors(t, []error{
			storetest.ErrorOf(name.Get(b, "n1")), table.Delete(b, 1), table.Put(b, item{ID: 1}), table.Verify(t.Context(), b),
		}, ErrMismatch)
	})
}

func TestVerifyFindsEachFault(t *testing.T) {
	entryOf := func(name string) []byte { return tuple.Append([]byte{1}, name) }
	key := func(id int) []byte { return tuple.Append(nil, id) }
	for _, c := range []struct {
		mention string
		spoil   func(records, entries drey.Bucket) error
	}{
		{"lacks an entry for record (2)", func(_, e drey.Bucket) error { return e.Delete(entryOf("n2")) }},
		{"lacks an entry for record (2)", func(_, e drey.Bucket) error { return e.Put(entryOf("n2"), key(1)) }},
		{"stray entry for record (2)", func(_, e drey.Bucket) error { return e.Put(entryOf("x"), key(2)) }},
		{"stray entry for record (9)", func(_, e drey.Bucket) error { return e.PutTTL(entryOf("x"), key(9), time.Hour) }},
		{"stray entry for record ()", func(_, e drey.Bucket) error { return e.Put(entryOf("x"), nil) }},
		{"stray entry for record (2)", func(r, _ drey.Bucket) error { return r.Delete(key(2)) }},
		{"wrong expiry for record (2)", func(r, _ drey.Bucket) error { return r.Expire(key(2), storetest.Epoch.Add(time.Hour)) }},
		{"stored under the key (9)", func(r, _ drey.Bucket) error { return r.Put(key(9), []byte(`{"ID":8}`)) }},
		{"record (2) of table \"items\" does not decode", func(r, _ drey.Bucket) error { return r.Put(key(2), nil) }},
		{"schema of table \"items\" is malformed", func(_, e drey.Bucket) error { return e.Delete(schemaKey) }},
		{"has layout 2", func(_, e drey.Bucket) error { return e.Put(schemaKey, []byte(`{"layout":2,"key":[]}`)) }},
	} {
		s, shop := newStore(t), newShop()
		fill(s, shop.Table, 3)
		write(s, func(b drey.Bucket) {
			must(t, c.spoil(bucketAt(t, b, "items"), bucketAt(t, b, "items", indexBucket)))
			storetest.WantMention(t, shop.Verify(t.Context(), b), c.mention)
		})
	}
}

// Each pair of transactions overlaps, and the second to commit would break an index.
func TestOptimisticTransactionsConflict(t *testing.T) {
	begin := func(s *storetest.Store, fn func(drey.Tx) error) drey.Tx {
		tx := s.MustBegin(drey.Optimistic)
		must(s.T, fn(tx))
		return tx
	}
	put := func(table *Table[int64, item], i item) func(drey.Tx) error {
		return func(tx drey.Tx) error { return table.Put(tx.Root(), i) }
	}
	shop := newShop()

	for _, existing := range []int64{0, 9} {
		t.Run(fmt.Sprint("one name among ", existing), func(t *testing.T) {
			s := newStore(t)
			fill(s, shop.Table, existing)
			late := begin(s, put(shop.Table, item{ID: 1, Name: "same"}))
			must(t, s.Optimistic(put(shop.Table, item{ID: 2, Name: "same"})))
			wantError(t, late.Commit(), drey.ErrConflict)
		})
	}
	t.Run("a writer from before a build", func(t *testing.T) {
		s := newStore(t)
		fill(s, items(), 2)
		late := begin(s, put(items(), item{ID: 1, Name: "changed"}))
		must(t, shop.Build(t.Context(), s.DB))
		wantError(t, late.Commit(), drey.ErrConflict)
	})
	t.Run("a step from before a write", func(t *testing.T) {
		s, b := newStore(t), builder[item]{table: shop.table, stepRows: 100}
		fill(s, items(), 2)
		must(t, s.Update(b.begin))
		late := begin(s, b.step)
		must(t, s.Optimistic(func(tx drey.Tx) error { return shop.Delete(tx.Root(), 1) }))
		wantError(t, late.Commit(), drey.ErrConflict)
	})
	for name, change := range map[string]func(drey.Tx) error{
		"renewing": func(tx drey.Tx) error { return shop.Expire(tx.Root(), 1, time.Time{}) },
		"deleting": func(tx drey.Tx) error { return shop.Delete(tx.Root(), 1) },
	} {
		t.Run(name+" a record whose name has lapsed and been taken", func(t *testing.T) {
			s := newStore(t)
			write(s, func(b drey.Bucket) { must(t, shop.PutTTL(b, numbered(1), time.Second)) })
			late := begin(s, change)
			s.Clock.Advance(time.Second)
			must(t, s.Update(put(shop.Table, item{ID: 2, Name: "n1"})))
			wantError(t, late.Commit(), drey.ErrConflict)
		})
	}
	t.Run("but not a writer with a step elsewhere, or with another writer", func(t *testing.T) {
		s, b := newStore(t), builder[item]{table: shop.table, stepRows: 1}
		fill(s, items(), 9)
		must(t, s.Update(b.begin))
		late := begin(s, put(shop.Table, item{ID: 8, Name: "x", Tags: []string{"new"}}))
		must(t, errors.Join(s.Optimistic(b.step), s.Optimistic(put(shop.Table, item{ID: 9, Name: "y", Tags: []string{"new"}}))))
		must(t, late.Commit())
	})
}

func TestBuildsBesideWriters(t *testing.T) {
	const count = 200
	s, shop := storetest.InMemory(t, drey.Options{}), newShop()
	fill(s, items(), count)
	var turns atomic.Int64
	stop := storetest.KeepDoing(t, 3, func(worker int) error {
		turn := turns.Add(1)
		return s.WriterFor(worker)(func(tx drey.Tx) error {
			id := 1 + turn*37%count
			if turn%5 == 0 {
				return shop.Delete(tx.Root(), id)
			}
			return shop.Put(tx.Root(), item{ID: id, Name: fmt.Sprint("turn", turn), Rank: int(turn), Tags: []string{fmt.Sprint(turn % 4)}})
		})
	})
	for _, name := range []string{"name", "tag", "rank"} {
		storetest.Together(t, 2, func(int) error {
			b := builder[item]{table: shop.table, stepRows: 8}
			return b.run(t.Context(), s.DB)
		})
		verify(t, s, shop.Table)
		write(s, func(b drey.Bucket) { must(t, shop.DropIndex(b, name)) })
	}
	stop()
}

func TestOneOfManyWritersGetsAUniqueKey(t *testing.T) {
	const names = 30
	s, shop := storetest.InMemory(t, drey.Options{}), newShop()
	var inserted atomic.Int64
	storetest.Together(t, 4, func(worker int) error {
		for i := range names {
			err := s.Optimistic(func(tx drey.Tx) error {
				return shop.Put(tx.Root(), item{ID: -int64(1 + worker*names + i), Name: fmt.Sprint(i)})
			})
			if _, taken := errors.AsType[*UniqueError](err); taken {
				continue
			}
			if err != nil {
				return err
			}
			inserted.Add(1)
		}
		return nil
	})
	storetest.WantEqual(t, "records", inserted.Load(), names)
	verify(t, s, shop.Table)
}
