package golden

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/storetest"
)

// goldenContent is the commits that made a golden store. They never change:
// what a store must hold is found by making them again in a new one.
type goldenContent struct {
	commits    []func(*testing.T, drey.Tx)
	blockBytes int
	// read returns all that a user can see, which has so many places at least.
	read   func(*testing.T, drey.Tx) storetest.State
	places int
	// amend shows that the old store can be built on.
	amend func(*testing.T, drey.Tx)
}

func (c goldenContent) inMemory(t *testing.T) *storetest.Store {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	for _, commit := range c.commits {
		s.MustUpdate(func(tx drey.Tx) { commit(t, tx) })
	}
	return s
}

func (c goldenContent) wantSame(t *testing.T, old, fresh *storetest.Store) {
	t.Helper()
	storetest.Must(t, old.Check(t.Context()))
	var got, want storetest.State
	for _, s := range []*storetest.Store{old, fresh} {
		s.MustView(func(tx drey.Tx) { got, want = want, c.read(t, tx) })
	}
	storetest.WantAtLeast(t, "places", len(want), c.places)
	if wrong := got.Differences(want); len(wrong) > 0 {
		t.Fatalf("%d places differ; %.60q has %.60q, want %.60q", len(wrong), wrong[0], got[wrong[0]], want[wrong[0]])
	}
}

func goldenKeyOf(i int) []byte { return fmt.Appendf(nil, "row%03d", i) }

// goldenText compresses, and has the line ends that git likes to change.
func goldenText(i, size int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "text %d\r\n\n", i), size)[:size]
}

var goldenRows = goldenContent{
	commits: []func(*testing.T, drey.Tx){
		func(t *testing.T, tx drey.Tx) {
			for i := range 190 { // enough blocks for a second index node
				storetest.Must(t, tx.Put(goldenKeyOf(i), goldenText(i, 10+i%15)))
			}
			storetest.Must(t, errors.Join(
				tx.Put([]byte{0}, nil), tx.Put([]byte{0xFF, 0xFF}, []byte{0}), tx.Put(goldenText(0, 600), []byte("a long key")),
				tx.Put([]byte("large"), goldenText(1, 700)), tx.PutTTL([]byte("large, lapsing"), goldenText(2, 300), 48*time.Hour),
				tx.PutTTL([]byte("lapsing"), []byte("soon"), time.Hour+time.Millisecond), tx.SetSequence(1<<40),
			))
			storetest.Put(t, storetest.CreatePath(t, tx, "users/archive"), "ada=1815")
			storetest.Put(t, storetest.CreatePath(t, tx, "doomed"), "gone=1")
			for range 260 { // so that later buckets have numbers of several bytes
				storetest.Must(t, errors.Join(storetest.ErrorOf(tx.CreateBucket("brief")), tx.DeleteBucket("brief")))
			}
			storetest.Put(t, storetest.CreatePath(t, tx, "late"), "a=1 b=2")
		},
		func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, errors.Join(
				tx.DeleteRange(drey.Range{Start: goldenKeyOf(100), End: goldenKeyOf(180)}), tx.Put(goldenKeyOf(150), []byte("back")),
				tx.Delete(goldenKeyOf(7)), tx.Put(goldenKeyOf(8), []byte("newer")), tx.DeleteBucket("doomed"),
			))
		},
		func(t *testing.T, tx drey.Tx) {
			late := storetest.CreatePath(t, tx, "late")
			storetest.Must(t, errors.Join(
				storetest.CreatePath(t, tx, "users").MoveBucket("archive", late), storetest.ErrorOf(late.NextSequence()), tx.Delete(goldenKeyOf(9)),
				tx.DeleteRange(drey.Range{Start: goldenKeyOf(20), End: goldenKeyOf(25)}), tx.Put([]byte("rides the log"), goldenText(3, 200)),
			))
		},
		func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, errors.Join(tx.Put([]byte("pointed at"), goldenText(4, 900)), tx.Expire(goldenKeyOf(10), goldenExpiry)))
		},
	},
	read:       storetest.StateOf,
	places:     110,
	blockBytes: 16,
	amend: func(t *testing.T, tx drey.Tx) {
		storetest.Put(t, storetest.CreatePath(t, tx, "new"), "c=3")
		storetest.Must(t, errors.Join(tx.Delete(goldenKeyOf(11)), tx.Put([]byte("large"), goldenText(5, 5000)), storetest.ErrorOf(tx.NextSequence())))
	},
}

var goldenExpiry = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// goldenLongRows adds a value that takes two frames, in a file or a stream.
var goldenLongRows = goldenContent{
	commits: append(slices.Clip(goldenRows.commits), func(t *testing.T, tx drey.Tx) {
		storetest.Must(t, tx.Put([]byte("long"), goldenText(6, 66_000)))
	}),
	read: goldenRows.read, places: goldenRows.places, amend: goldenRows.amend, blockBytes: goldenRows.blockBytes,
}

// goldenChanges adds the kinds of change that the commits after the first lack.
var goldenChanges = goldenContent{
	commits: append(slices.Clip(goldenLongRows.commits), func(t *testing.T, tx drey.Tx) {
		b := storetest.CreatePath(t, tx, "late/newer")
		storetest.Must(t, errors.Join(b.PutTTL([]byte("lapsing"), nil, time.Hour), tx.DeleteBucket("users")))
		storetest.PutNumbered(t, b, 400, 90) // too much for the head of a commit
	}),
	read: goldenRows.read, places: goldenRows.places, amend: goldenRows.amend, blockBytes: 256,
}

// goldenDocuments has keys that share prefixes, and enough words for a dictionary.
var goldenDocuments = goldenContent{
	commits: []func(*testing.T, drey.Tx){
		func(t *testing.T, tx drey.Tx) {
			trees := []string{"oak", "elm", "hornbeam", "sweet chestnut", "silver birch", "ash", "Scots pine"}
			for i := range 600 {
				key := fmt.Appendf(nil, "woods/northern/stand %03d/%s/surveyed in spring", i/7, trees[i%7])
				value := fmt.Appendf(nil, `{"tree":%q,"beside":%q,"height":%d,"notes":"%s"}`, trees[i%7], trees[i*i%5], i*37%41, goldenText(i%3, i%90))
				storetest.Must(t, tx.Put(key, value))
			}
			storetest.Must(t, tx.PutTTL([]byte("woods/lapsing"), goldenText(1, 80), time.Hour))
		},
		func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, tx.DeleteRange(drey.Prefix([]byte("woods/northern/stand 02"))))
		},
		func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, errors.Join(
				tx.Delete([]byte("woods/northern/stand 000/oak/surveyed in spring")), tx.PutTTL([]byte("woods/new"), []byte("yes"), time.Hour),
			))
		},
	},
	read: goldenRows.read, places: 500, amend: goldenRows.amend, blockBytes: 1024,
}

type goldenStructures struct {
	list   collections.List
	set    collections.Set
	sorted collections.SortedSet
	hash   collections.Hash
}

func openGoldenStructures(t *testing.T, tx drey.Tx) goldenStructures {
	b := tx.Root()
	return goldenStructures{
		storetest.Need(collections.OpenList(b, "list"))(t), storetest.Need(collections.OpenSet(b, "set"))(t),
		storetest.Need(collections.OpenSortedSet(b, "sorted"))(t), storetest.Need(collections.OpenHash(b, "hash"))(t),
	}
}

func (g goldenStructures) add(t *testing.T, i int) {
	member := goldenKeyOf(i)
	storetest.Must(t, errors.Join(
		g.list.PushBack(member), g.list.PushFront(goldenText(i, 9)), storetest.ErrorOf(g.set.Add(member)),
		storetest.ErrorOf(g.hash.Set(member, goldenText(i, i%120))), storetest.ErrorOf(g.sorted.Add(member, -float64(i))),
	))
}

var goldenCollections = goldenContent{
	commits: []func(*testing.T, drey.Tx){
		func(t *testing.T, tx drey.Tx) {
			g := openGoldenStructures(t, tx)
			for i := range 200 { // enough to split the tree of ranks
				storetest.Need(g.sorted.Add(fmt.Append(nil, i), float64(i*37%101-50)/4))(t)
			}
			for i := range 20 {
				g.add(t, 6*i)
			}
			storetest.Must(t, errors.Join(storetest.ErrorOf(g.sorted.Add([]byte("top"), math.Inf(1))), collections.Expire(tx.Root(), "set", goldenExpiry)))
		},
		func(t *testing.T, tx drey.Tx) {
			g := openGoldenStructures(t, tx)
			storetest.Must(t, errors.Join(
				storetest.ErrorOf(g.list.PopFront()), storetest.ErrorOf(g.list.RemoveAt(5)), storetest.ErrorOf(g.set.Remove(goldenKeyOf(6))), storetest.ErrorOf(g.hash.Delete(goldenKeyOf(12))),
				storetest.ErrorOf(g.sorted.RemoveByRank(30, 60, collections.Ascending)), storetest.ErrorOf(collections.Increment(tx.Root(), []byte("counter"), -42)),
			))
		},
	},
	read:       readGoldenStructures,
	places:     200,
	blockBytes: 1024,
	amend:      func(t *testing.T, tx drey.Tx) { openGoldenStructures(t, tx).add(t, 777) },
}

// readGoldenStructures asks only through the package, whose layout may change.
func readGoldenStructures(t *testing.T, tx drey.Tx) storetest.State {
	g, state := openGoldenStructures(t, tx), storetest.State{}
	note := func(structure string, key []byte, facts ...any) {
		state[storetest.Place{Bucket: structure, Key: string(key)}] = fmt.Sprintln(facts...)
	}
	for name, kind := range collections.Names(tx.Root(), "") {
		note(name, nil, kind, storetest.Need(collections.Expiry(tx.Root(), name))(t).UnixMilli())
	}
	note("lengths", nil, storetest.Need(g.list.Len())(t), storetest.Need(g.set.Len())(t), storetest.Need(g.sorted.Len())(t), storetest.Need(g.hash.Len())(t))
	note("counter", nil, storetest.Need(tx.Get([]byte("counter")))(t))
	for i, value := range slices.Collect(g.list.All()) {
		note("list", fmt.Append(nil, i), value, storetest.Need(g.list.Get(i))(t))
	}
	for member := range g.set.All() {
		note("set", member, storetest.Need(g.set.Contains(member))(t))
	}
	for member, score := range g.sorted.All() {
		note("sorted", member, score, storetest.Need(g.sorted.Score(member))(t), storetest.Need(g.sorted.Rank(member, collections.Ascending))(t))
	}
	for field, value := range g.hash.All() {
		note("hash", field, value, storetest.Need(g.hash.Get(field))(t))
	}
	return state
}
