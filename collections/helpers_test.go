package collections

import (
	"context"
	"errors"
	"flag"
	"iter"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

func TestMain(m *testing.M) {
	// Defaults only: flags on the command line are parsed later, and win.
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "15", "rapid.steps": "80", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A reporter is a *testing.T or a *rapid.T.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// must is for calls that the test is not about, or that cannot fail in it.
func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

func failure[T any](_ T, err error) error { return err }

func endFailure(_ []byte, _ float64, err error) error { return err }

func equal[T comparable](t reporter, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func equalSlices[T comparable](t reporter, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func failsWith(t reporter, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func texts(seq iter.Seq[[]byte]) (all []string) {
	for value := range seq {
		all = append(all, string(value))
	}
	return all
}

func raw(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func reversed[T any](s []T) []T {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// A clock starts long ago, so that any use of the real time shows.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

type testStore struct {
	*drey.DB
	clock
}

func newStore(t *testing.T) *testStore {
	s := &testStore{}
	s.DB = must(drey.Open(t.TempDir(), &drey.Options{NoSync: true, Now: s.now}))
	t.Cleanup(func() {
		if err := errors.Join(s.Check(context.Background()), s.Close()); err != nil {
			t.Error(err)
		}
	})
	return s
}

// write and read run fn on the root bucket. A failing test still ends the
// transaction, which Close would wait for.
func (s *testStore) write(fn func(drey.Bucket)) { s.run(drey.Write, fn) }

func (s *testStore) read(fn func(drey.Bucket)) { s.run(drey.Read, fn) }

func (s *testStore) run(mode drey.Mode, fn func(drey.Bucket)) {
	tx := must(s.Begin(mode))
	defer tx.Rollback()
	fn(tx.Root())
	succeed(tx.Err())
	if mode != drey.Read {
		succeed(tx.Commit())
	}
}

// verifyRows checks the stored form of a structure: the invariants of its rank
// tree, that no row is stray, and that every row expires with the lease.
func verifyRows(t reporter, h handle) {
	t.Helper()
	s := must(h.load())
	if !s.exists {
		return
	}
	rows := map[table]int{}
	var keys []string
	for key := range s.store.Keys(s.allRows()) {
		in := table(key[rowPrefixSize-1])
		rows[in]++
		if in == ranked {
			keys = append(keys, string(key[rowPrefixSize:]))
		}
		equal(t, must(s.store.Expiry(key)).Equal(s.life.lease()), true)
	}
	equal(t, s.life.lease().Before(s.life.expiry()), false)
	equal(t, rows[elements]+rows[members], s.length)
	equal(t, len(keys), s.tree.rows)
	if s.kind == KindSortedSet {
		equal(t, s.tree.rows, s.length)
	}

	tree, nodes, before := rankTree{&s}, 0, 0
	var walk func(c child, height int)
	walk = func(c child, height int) {
		isRoot := height == s.tree.height
		if height == 0 {
			rank, _ := slices.BinarySearch(keys, string(c.bound))
			if rank != before || c.rows > s.limits.leafRows || c.rows == 0 && !isRoot {
				t.Fatalf("leaf %+v starts at rank %d, and is counted from %d", c, rank, before)
			}
			before += c.rows
			return
		}
		nodes++
		children := must(tree.readNode(c, nil))
		if n := len(children); n < 2 || n > s.limits.children || n < s.limits.minChildren() && !isRoot {
			t.Fatalf("node %d has %d children", c.node, n)
		}
		for _, below := range children {
			walk(below, height-1)
		}
	}
	walk(tree.root(), s.tree.height)
	equal(t, rows[nodeShapes], nodes)
	equal(t, rows[nodeCounts], nodes)
}
