package records

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

var (
	must      = storetest.Must
	wantError = storetest.WantError
)

type item struct {
	ID    int64
	Name  string
	Group string
	Rank  int
	Tags  []string
	Note  string
}

func itemID(i *item) *int64 { return &i.ID }

type rankKey = Pair[string, Desc[int]]

// A shop is a declaration of the table "items", with every kind of index.
type shop struct {
	*Table[int64, item]
	// name is unique and partial, and tag many-valued.
	name, tag *Index[string, item]
	rank      *Index[rankKey, item]
}

func newShop() shop {
	s := shop{
		name: nameIndex().Unique().Partial(func(i item) bool { return i.Name != "" }),
		tag:  NewMultiIndex("tag", func(i item) []string { return i.Tags }),
		rank: NewIndex("rank", func(i item) rankKey { return PairOf(i.Group, DescOf(i.Rank)) }),
	}
	s.Table = items(s.name, s.tag, s.rank)
	return s
}

func nameIndex() *Index[string, item] { return NewIndex("name", func(i item) string { return i.Name }) }

func items(options ...Option[item]) *Table[int64, item] {
	return NewAutoTable("items", itemID, options...)
}

func newStore(t *testing.T) *storetest.Store {
	return storetest.InMemory(t, drey.Options{Memory: 16 << 20}, storetest.Manual)
}

// write runs fn on the root bucket, in a transaction that must commit.
func write(s *storetest.Store, fn func(drey.Bucket)) {
	s.T.Helper()
	s.MustUpdate(func(tx drey.Tx) { fn(tx.Root()) })
}

// numbered returns an item that differs from every other in its id and its name.
func numbered(id int64) item {
	return item{ID: id, Name: fmt.Sprint("n", id), Group: "g", Rank: int(id), Tags: []string{"all", fmt.Sprint(id % 3)}}
}

// fill commits the numbered items from 1 through count.
func fill(s *storetest.Store, table *Table[int64, item], count int64) {
	s.T.Helper()
	write(s, func(b drey.Bucket) {
		for id := range count {
			must(s.T, table.Put(b, numbered(id+1)))
		}
	})
}

func collect[K, V any](t storetest.Tester, q Query[K, V], b drey.Bucket) (all []V) {
	t.Helper()
	for record, err := range q.All(b) {
		must(t, err)
		all = append(all, record)
	}
	return all
}

func wantIDs(t storetest.Tester, got []item, want ...int64) {
	t.Helper()
	var ids []int64
	for _, i := range got {
		ids = append(ids, i.ID)
	}
	if !slices.Equal(ids, want) {
		t.Fatalf("got the ids %v, want %v", ids, want)
	}
}

func verify[K, V any](t *testing.T, s *storetest.Store, table *Table[K, V]) {
	t.Helper()
	s.MustView(func(tx drey.Tx) { must(t, table.Verify(t.Context(), tx.Root())) })
}

// bucketAt returns the bucket with a path.
func bucketAt(t storetest.Tester, b drey.Bucket, path ...string) drey.Bucket {
	t.Helper()
	for _, name := range path {
		b = storetest.Need(b.Bucket(name))(t)
	}
	return b
}

// dump returns all that is in a bucket and beneath it, as text.
func dump(t storetest.Tester, b drey.Bucket) string {
	var text strings.Builder
	fmt.Fprintln(&text, "sequence", storetest.Need(b.Sequence())(t))
	for key, value := range b.Scan(drey.Range{}) {
		fmt.Fprintf(&text, "%+q = %+q", key, value)
		if expiry := storetest.Need(b.Expiry(key))(t); !expiry.IsZero() {
			fmt.Fprint(&text, " until ", expiry.Sub(storetest.Epoch))
		}
		fmt.Fprintln(&text)
	}
	for _, name := range storetest.ChildNames(b) {
		fmt.Fprintf(&text, "bucket %s\n%s", name, dump(t, bucketAt(t, b, name)))
	}
	return text.String()
}
