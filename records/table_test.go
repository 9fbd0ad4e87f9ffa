package records

import (
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/tuple"
)

// Stores in the field hold these bytes. A change to them needs a new layoutVersion.
func TestStoredLayout(t *testing.T) {
	s, shop := newStore(t), newShop()
	write(s, func(b drey.Bucket) {
		must(t, shop.PutTTL(b, item{ID: 7, Name: "n", Group: "g", Rank: 1, Tags: []string{"t"}}, time.Second))
		must(t, shop.DropIndex(b, "tag"))
	})
	later := newShop()
	later.table.indexes[1].Version = 2
	b := builder[item]{table: later.table}
	must(t, s.Update(b.begin))
	write(s, func(b drey.Bucket) {
		storetest.WantEqual(t, "the layout", dump(t, bucketAt(t, b, "items")), fmt.Sprintf(`sequence 7
"\x11\a" = %q until 1s
bucket drey:indexes
sequence 0
"\x00build-last" = "\x11\a"
"\x00build-next" = ""
"\x00schema" = %q
"\x01sn\x00\x01" = "\x11\a" until 1s
"\x03sg\x00\x01\xee\xfe\x11\a" = "\x11\a" until 1s
`, `{"ID":7,"Name":"n","Group":"g","Rank":1,"Tags":["t"],"Note":""}`,
			`{"layout":1,"key":"int","indexes":[{"id":1,"name":"name","key":"string","unique":true,"partial":true},`+
				`{"id":3,"name":"rank","key":"string,desc int"},{"id":2,"name":"tag","key":"string","multi":true,"version":2,"building":true}]}`))
	})
}

func TestARefusedWriteChangesNothing(t *testing.T) {
	shop, errOwn := newShop(), errors.New("own error")
	long := strings.Repeat("\x00", maxKeyBytes/2)
	update := func(change func(*item)) func(drey.Bucket) error {
		return func(b drey.Bucket) error { return shop.Update(b, 2, func(i *item) error { change(i); return nil }) }
	}
	insert := func(i item) func(drey.Bucket) error {
		return func(b drey.Bucket) error { return storetest.ErrorOf(shop.Insert(b, i)) }
	}
	for _, c := range []struct {
		existing int64
		mention  string
		write    func(drey.Bucket) error
	}{
		{0, `in index "tag" of table "items" takes 2051`, insert(item{Tags: []string{"a", long}})},
		{0, `its key in index "name" would change`, insert(item{Name: "\xff"})},
		{0, "has the id 0", func(b drey.Bucket) error { return shop.Put(b, item{}) }},
		{2, `unique index "name", since record (1)`, insert(item{Name: "n1", Tags: []string{"new"}})},
		{2, `unique index "name", since record (1)`, update(func(i *item) { i.Name, i.Tags = "n1", nil })},
		{2, `already exists: (2)`, insert(item{ID: 2})},
		{2, `its key in index "tag" would change`, update(func(i *item) { i.Tags[1] = "\xc3" })},
		{2, "may not change key (2)", update(func(i *item) { i.ID = 5 })},
		{2, "own error", func(b drey.Bucket) error {
			return shop.Update(b, 2, func(i *item) error { i.Name = ""; return errOwn })
		}},
	} {
		s := newStore(t)
		fill(s, shop.Table, c.existing)
		write(s, func(b drey.Bucket) {
			before := dump(t, b)
			storetest.WantMention(t, c.write(b), c.mention)
			storetest.WantEqual(t, "the store", dump(t, b), before)
			storetest.WantEqual(t, "the next id", storetest.Need(shop.Insert(b, item{}))(t), c.existing+1)
		})
	}
}

func TestKeysThatDoNotSurviveTheCodecAreRefused(t *testing.T) {
	type secretive struct {
		Key    string
		Score  float64
		hidden int
	}
	table := NewTable("t", func(r secretive) string { return r.Key }, NewIndex("hidden", func(r secretive) int { return r.hidden }))
	write(newStore(t), func(b drey.Bucket) {
		storetest.WantMention(t, table.Put(b, secretive{Key: "\xff"}), "its key would change")
		storetest.WantMention(t, table.Put(b, secretive{hidden: 1}), `its key in index "hidden" would change`)
		storetest.WantMention(t, table.Put(b, secretive{Key: "k", Score: math.NaN()}), `("k")`, "NaN")
	})
}

func TestLongKeys(t *testing.T) {
	self := func(s string) string { return s }
	index := NewIndex("self", self)
	table := NewTable("t", self, index)
	longest, huge := strings.Repeat("a", maxKeyBytes-3), strings.Repeat("a", 70_000)
	write(newStore(t), func(b drey.Bucket) {
		must(t, errors.Join(table.Put(b, longest), table.Put(b, "b"), table.Delete(b, huge)))
		wantError(t, table.Put(b, longest+"a"), drey.ErrKeySize)
		storetest.WantAllErrors(t, []error{
			storetest.ErrorOf(table.Get(b, huge)), storetest.ErrorOf(index.Get(b, huge)), storetest.ErrorOf(table.Expiry(b, huge)), table.Expire(b, huge, time.Time{}),
		}, drey.ErrNotFound)
		storetest.WantEqual(t, "the first after it", storetest.Need(index.After(huge).First(b))(t), "b")

		_, token, err := index.Page(b, "", 1)
		must(t, err)
		storetest.WantAtMost(t, "the size of a token", len(token), 5500)
		page, _, err := index.Page(b, token, 1)
		must(t, err)
		storetest.WantEqual(t, "the second page", fmt.Sprint(page), "[b]")
	})
}

// wantOrder checks that keys of a type sort as they are given.
func wantOrder[K any](t *testing.T, b drey.Bucket, keys ...K) {
	t.Helper()
	index := NewIndex("key", func(i int) K { return keys[-i] }).Unique()
	table := NewTable(fmt.Sprintf("%T", keys), func(i int) int { return i }, index)
	for i := range keys {
		must(t, table.Put(b, -i))
	}
	for i, got := range collect(t, index.Query, b) {
		if got != -i || storetest.Need(index.Get(b, keys[i]))(t) != -i {
			t.Fatalf("%v is not at place %d", keys[i], i)
		}
	}
}

func TestEveryTypeOfKey(t *testing.T) {
	type color string
	year := func(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }
	write(newStore(t), func(b drey.Bucket) {
		wantOrder[color](t, b, "", "\x00", "a")
		wantOrder(t, b, []byte(nil), []byte{0}, []byte{255})
		wantOrder(t, b, [16]byte{}, [16]byte{15: 1}, [16]byte{1})
		wantOrder(t, b, false, true)
		wantOrder[int8](t, b, -128, 0, 127)
		wantOrder[uint64](t, b, 0, 256, math.MaxUint64)
		wantOrder(t, b, math.NaN(), math.Inf(-1), -1, 0, 0.5)
		wantOrder(t, b, year(-5000), time.Time{}, year(1677), year(2263), year(100_000))
		wantOrder(t, b, DescOf(PairOf(2, DescOf("a"))), DescOf(PairOf(2, DescOf("b"))), DescOf(PairOf(1, DescOf(""))))
	})
}

func TestThreeParts(t *testing.T) {
	index := NewIndex("three", func(i item) Pair[string, Pair[int, string]] { return PairOf(i.Group, PairOf(i.Rank, i.Name)) }).Unique()
	table := items(index)
	write(newStore(t), func(b drey.Bucket) {
		for id, i := range []item{{Group: "a", Rank: 1, Name: "y"}, {Group: "a", Rank: 1, Name: "x"}, {Group: "a", Rank: 2}, {Group: "b", Rank: 1}} {
			i.ID = int64(id + 1)
			must(t, table.Put(b, i))
		}
		inA := Within(index.Query, "a")
		wantIDs(t, collect(t, inA, b), 2, 1, 3)
		wantIDs(t, collect(t, Leading(inA).After(1), b), 3)
		wantIDs(t, collect(t, Within(inA, 1).From("y"), b), 1)
		wantIDs(t, []item{storetest.Need(Leading(index.Query).Get(b, "b"))(t), storetest.Need(inA.Get(b, PairOf(1, "x")))(t)}, 4, 2)
	})
}

func TestWrongDeclarationsPanic(t *testing.T) {
	used := nameIndex()
	items(used)
	for mention, declare := range map[string]func(){
		"cannot be a key":   func() { NewIndex("i", func(i item) Pair[int, []string] { return PairOf(1, i.Tags) }) },
		"not empty":         func() { NewIndex("", shouted) },
		"two indexes":       func() { items(nameIndex(), nameIndex()) },
		"already belongs":   func() { items(used) },
		`to table "items"`:  func() { used.Unique() },
		"partial twice":     func() { nameIndex().Partial(nil).Partial(nil) },
		"Encode and Decode": func() { items(Codec[item]{}) },
		"more than 255":     func() { items(manyIndexes(maxIndexes + 1)...) },
	} {
		func() {
			defer func() { storetest.WantMention(t, fmt.Errorf("%v", recover()), mention) }()
			declare()
		}()
	}
}

func manyIndexes(count int) (indexes []Option[item]) {
	for i := range count {
		indexes = append(indexes, NewIndex(fmt.Sprint(i), shouted))
	}
	return indexes
}

// The entries of the last id have no key after them to end their range.
func TestTheLastIndexThatFits(t *testing.T) {
	last := nameIndex()
	s, table := newStore(t), items(append(manyIndexes(maxIndexes-1), last)...)
	fill(s, table, 2)
	write(s, func(b drey.Bucket) { must(t, table.DropIndex(b, "name")) })
	must(t, table.Build(t.Context(), s.DB))
	write(s, func(b drey.Bucket) { wantIDs(t, collect(t, last.Backward(), b), 2, 1) })
	verify(t, s, table)
}

func TestWhatIsNotThisTableIsRefused(t *testing.T) {
	s, byName := newStore(t), NewTable("items", func(i item) string { return i.Name })
	write(s, func(b drey.Bucket) {
		storetest.WantMention(t, storetest.ErrorOf(nameIndex().Get(b, "a")), "no table")
		plain := storetest.Need(b.CreateBucket("items"))(t)
		storetest.Put(t, plain, "a=1")
		storetest.WantAllErrors(t, []error{items().Put(b, numbered(1)), storetest.ErrorOf(items().Get(b, 1))}, ErrMismatch)

		must(t, errors.Join(plain.Clear(), items().Put(b, numbered(1))))
		storetest.WantAllErrors(t, []error{byName.Put(b, numbered(1)), storetest.ErrorOf(byName.Get(b, "n1"))}, ErrMismatch)
		must(t, errors.Join(b.DeleteBucket("items"), byName.Put(b, numbered(1))))

		gone := storetest.Need(b.CreateBucket("gone"))(t)
		must(t, b.DeleteBucket("gone"))
		wantError(t, storetest.ErrorOf(byName.Count(gone)), drey.ErrBucketNotFound)
	})
	s.MustView(func(tx drey.Tx) { wantError(t, byName.Put(tx.Root(), numbered(2)), drey.ErrReadOnly) })
}

func TestARecordThatDoesNotDecode(t *testing.T) {
	s, shop := newStore(t), newShop()
	fill(s, shop.Table, 4)
	write(s, func(b drey.Bucket) {
		for id := 2; id <= 3; id++ {
			must(t, bucketAt(t, b, "items").Put(tuple.Append(nil, id), []byte(`{"ID":"two"}`)))
		}
		_, _, pageErr := shop.Page(b, "", 5)
		for _, err := range []error{storetest.ErrorOf(shop.Get(b, 2)), storetest.ErrorOf(shop.name.Get(b, "n2")), shop.Update(b, 2, nil), pageErr} {
			if bad, ok := errors.AsType[*DecodeError](err); !ok || tuple.Format(bad.Key) != "(2)" {
				t.Fatalf("got %v", err)
			}
		}
		var seen []item
		for i, err := range shop.tag.Equal("all").All(b) {
			storetest.WantEqual(t, "it failed", err != nil, i.ID == 0)
			seen = append(seen, i)
		}
		wantIDs(t, seen, 1, 0, 0, 4)
		must(t, errors.Join(shop.Delete(b, 2), shop.Put(b, item{ID: 3, Name: "n3"})))
	})
	verify(t, s, shop.Table)
}

func TestAnotherCodecAndPointers(t *testing.T) {
	name := NewIndex("name", func(i *item) string { return i.Name })
	table := NewTable("items", func(i *item) int64 { return i.ID }, name, Codec[*item]{
		Encode: func(i *item) ([]byte, error) { return xml.Marshal(i) },
		Decode: func(data []byte, i **item) error { return xml.Unmarshal(data, i) },
	})
	write(newStore(t), func(b drey.Bucket) {
		must(t, errors.Join(table.Put(b, &item{ID: 1, Name: "a"}), table.Update(b, 1, func(i **item) error { (*i).Name = "b"; return nil })))
		storetest.WantEqual(t, "the id", storetest.Need(name.Get(b, "b"))(t).ID, 1)
		storetest.WantEqual(t, "it is XML", strings.Contains(dump(t, b), "<Name>b</Name>"), true)
		must(t, table.Verify(t.Context(), b))
	})
}

func TestIDsGoOnFromKeysThatTheProgramChose(t *testing.T) {
	chosen, auto := NewTable("items", func(i item) int64 { return i.ID }), items()
	for _, putFirst := range []bool{false, true} {
		write(newStore(t), func(b drey.Bucket) {
			for _, id := range []int64{-4, 1, 3, 300} {
				must(t, chosen.Put(b, item{ID: id}))
			}
			if putFirst {
				must(t, auto.Put(b, item{ID: 2}))
			}
			storetest.WantEqual(t, "id", storetest.Need(auto.Insert(b, item{}))(t), 301)
		})
	}
}

func TestIDsPassKeysThatWereChosenAfterTheyBegan(t *testing.T) {
	chosen, auto := NewTable("items", func(i item) int64 { return i.ID }), items()
	write(newStore(t), func(b drey.Bucket) {
		must(t, errors.Join(storetest.ErrorOf(auto.Insert(b, item{})), chosen.Put(b, item{ID: 2}), chosen.Put(b, item{ID: 7})))
		for range 2 {
			must(t, storetest.ErrorOf(auto.Insert(b, item{})))
		}
		wantIDs(t, collect(t, auto.Query, b), 1, 2, 7, 8, 9)
	})
}

func TestARecordBehindAPointerKeepsNoID(t *testing.T) {
	s, record := newStore(t), &item{Name: "a"}
	table := NewAutoTable("items", func(i **item) *int64 { return &(*i).ID })
	var ids []int64
	must(t, s.Optimistic(func(tx drey.Tx) error {
		id, err := table.Insert(tx.Root(), record)
		ids = append(ids, id)
		if len(ids) == 1 { // Another writer takes that id first.
			fill(s, items(), 1)
		}
		return err
	}))
	storetest.WantEqual(t, "the id of each attempt", fmt.Sprint(ids), "[1 2]")
	storetest.WantEqual(t, "the caller's id", record.ID, 0)
}

func TestIDsRunOut(t *testing.T) {
	table := NewAutoTable("t", func(id *int32) *int32 { return id })
	write(newStore(t), func(b drey.Bucket) {
		must(t, table.Put(b, math.MaxInt32))
		storetest.WantMention(t, storetest.ErrorOf(table.Insert(b, 0)), "no id after 2147483647")
	})
}

func TestAClockThatIsSetBackGivesNoWrongRecord(t *testing.T) {
	s, shop := newStore(t), newShop()
	write(s, func(b drey.Bucket) { must(t, shop.PutTTL(b, numbered(1), time.Second)) })
	s.Clock.Advance(time.Second)
	write(s, func(b drey.Bucket) { must(t, shop.Put(b, item{ID: 1, Name: "other"})) })
	s.Clock.Advance(-time.Second)
	must(t, shop.Build(t.Context(), s.DB))
	write(s, func(b drey.Bucket) {
		wantError(t, storetest.ErrorOf(shop.name.Get(b, "n1")), drey.ErrNotFound)
		page, _, err := shop.name.Page(b, "", 5)
		must(t, err)
		wantIDs(t, append(page, collect(t, shop.name.Query, b)...), 1, 1)
	})
}
