package collections_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
)

var memberCount = flag.Int("members", 100_000, "how many members each structure has in BenchmarkCollections")

// perTransaction operations share a transaction and its handles.
const perTransaction = 1000

// BenchmarkCollections loads one structure of each kind into a store with the
// default memory ceiling, and times operations that leave their sizes alone.
func BenchmarkCollections(b *testing.B) {
	n := *memberCount
	if n <= 0 || n%perTransaction != 0 {
		b.Fatalf("-members is %d, and must be a positive multiple of %d", n, perTransaction)
	}
	db, err := drey.Open(b.TempDir(), &drey.Options{NoSync: true})
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	f := &fixture{random: rand.New(rand.NewPCG(1, 2))}
	defer f.memory.watch()()

	for _, load := range loads {
		start := time.Now()
		f.repeat(b, n, db.Update, load.run)
		fmt.Printf("load %s: %d members in %.1f s, peak %.0f anon-MiB\n",
			load.name, n, time.Since(start).Seconds(), f.memory.peakMiB())
	}
	// This reads every file, so that the rows below time the store and not the disk.
	if err := db.Check(b.Context()); err != nil {
		b.Fatal(err)
	}
	for _, group := range []struct {
		transact   func(func(drey.Tx) error) error
		operations []operation
	}{{db.View, reads(n)}, {db.Update, writes(n)}} {
		for _, op := range group.operations {
			b.Run(op.name, func(b *testing.B) {
				f.repeat(b, b.N, group.transact, op.run)
				b.ReportMetric(f.memory.peakMiB(), "peak-anon-MiB")
			})
		}
	}
	b.Run("SortedSet/DeleteAndRollBack", func(b *testing.B) {
		for b.Loop() {
			tx, err := db.Begin(drey.Write)
			if err != nil {
				b.Fatal(err)
			}
			err = collections.Delete(tx.Root(), "sorted set")
			tx.Rollback()
			if err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(f.memory.peakMiB(), "peak-anon-MiB")
	})
}

type operation struct {
	name string
	run  func(f *fixture, i int) error
}

// rankOf gives each member a rank of its own, which is also its score. Each
// transaction of the load fills one stretch of ranks. The stretches, and the
// ranks within one, arrive in scattered order.
func rankOf(i int) int {
	scatter := func(i, n int) int { return int(uint64(i) * 2_654_435_761 % uint64(n)) } // a prime stride
	return scatter(i/perTransaction, *memberCount/perTransaction)*perTransaction + scatter(i, perTransaction)
}

var loads = []operation{
	{"List", inBatches(func(f *fixture, batch [][]byte) error { return f.list.PushBack(batch...) })},
	{"Set", inBatches(func(f *fixture, batch [][]byte) error { return expect(len(batch))(f.set.Add(batch...)) })},
	{"Hash", func(f *fixture, i int) error { return expect(true)(f.hash.Set(f.member(i), f.member(i))) }},
	{"SortedSet", func(f *fixture, i int) error { return expect(true)(f.sorted.Add(f.member(i), float64(rankOf(i)))) }},
}

// inBatches adds all the members of a transaction in one call.
func inBatches(add func(*fixture, [][]byte) error) func(*fixture, int) error {
	batch := make([][]byte, perTransaction)
	return func(f *fixture, i int) error {
		slot := i % perTransaction
		batch[slot] = append(batch[slot][:0], f.member(i)...)
		if slot < perTransaction-1 {
			return nil
		}
		return add(f, batch)
	}
}

func reads(n int) []operation {
	return []operation{
		{"List/Len", func(f *fixture, _ int) error { return expect(n)(f.list.Len()) }},
		{"List/Front", func(f *fixture, _ int) error { return expect(0)(number(f.list.Front())) }},
		{"List/Back", func(f *fixture, _ int) error { return expect(n - 1)(number(f.list.Back())) }},
		{"List/Get", func(f *fixture, _ int) error {
			i := f.random.IntN(n)
			return expect(i)(number(f.list.Get(i)))
		}},
		{"Set/Len", func(f *fixture, _ int) error { return expect(n)(f.set.Len()) }},
		{"Set/Contains", func(f *fixture, _ int) error { return expect(true)(f.set.Contains(f.member(f.random.IntN(n)))) }},
		{"Hash/Len", func(f *fixture, _ int) error { return expect(n)(f.hash.Len()) }},
		{"Hash/Get", func(f *fixture, _ int) error {
			i := f.random.IntN(n)
			return expect(i)(number(f.hash.Get(f.member(i))))
		}},
		{"SortedSet/Len", func(f *fixture, _ int) error { return expect(n)(f.sorted.Len()) }},
		{"SortedSet/Min", func(f *fixture, _ int) error {
			_, score, err := f.sorted.Min()
			return expect(0)(int(score), err)
		}},
		{"SortedSet/Max", func(f *fixture, _ int) error {
			_, score, err := f.sorted.Max()
			return expect(n-1)(int(score), err)
		}},
		{"SortedSet/Rank", func(f *fixture, _ int) error {
			i := f.random.IntN(n)
			return expect(rankOf(i))(f.sorted.Rank(f.member(i), collections.Ascending))
		}},
		{"SortedSet/Count", func(f *fixture, _ int) error {
			low := f.random.IntN(n / 2)
			return expect(n/2 + 1)(f.sorted.Count(collections.ScoreRange{Min: float64(low), Max: float64(low + n/2)}))
		}},
	}
}

func writes(n int) []operation {
	next := n // a member above all others
	return []operation{
		{"List/PopFrontPushBack", func(f *fixture, _ int) error {
			value, err := f.list.PopFront()
			if err != nil {
				return err
			}
			return f.list.PushBack(value)
		}},
		{"Set/PopAdd", func(f *fixture, _ int) error {
			if err := expect(next - n)(number(f.set.Pop())); err != nil {
				return err
			}
			next++
			return expect(1)(f.set.Add(f.member(next - 1)))
		}},
		{"SortedSet/PopMinAdd", func(f *fixture, _ int) error {
			member, score, err := f.sorted.PopMin()
			if err != nil {
				return err
			}
			return expect(true)(f.sorted.Add(member, score+float64(n)))
		}},
		{"SortedSet/Increment", func(f *fixture, _ int) error {
			score, err := f.sorted.Increment(f.member(f.random.IntN(n)), float64(1+f.random.IntN(n)))
			return expect(true)(score > 0, err)
		}},
	}
}

func expect[T comparable](want T) func(T, error) error {
	return func(got T, err error) error {
		if err == nil && got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	}
}

type fixture struct {
	random *rand.Rand
	memory memoryGauge
	buffer [16]byte

	list   collections.List
	set    collections.Set
	hash   collections.Hash
	sorted collections.SortedSet
}

// member returns 16 bytes that end in i, valid until the next call.
func (f *fixture) member(i int) []byte {
	return binary.BigEndian.AppendUint64(append(f.buffer[:0], "members/"...), uint64(i))
}

func number(member []byte, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return int(binary.BigEndian.Uint64(member[8:])), nil
}

func (f *fixture) repeat(b *testing.B, times int, transact func(func(drey.Tx) error) error, run func(*fixture, int) error) {
	for start := 0; start < times; start += perTransaction {
		err := transact(func(tx drey.Tx) error {
			err := f.open(tx.Root())
			for i := start; i < min(start+perTransaction, times) && err == nil; i++ {
				err = run(f, i)
			}
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}

func (f *fixture) open(b drey.Bucket) (err error) {
	if f.list, err = collections.OpenList(b, "list"); err != nil {
		return err
	}
	if f.set, err = collections.OpenSet(b, "set"); err != nil {
		return err
	}
	if f.hash, err = collections.OpenHash(b, "hash"); err != nil {
		return err
	}
	f.sorted, err = collections.OpenSortedSet(b, "sorted set")
	return err
}

// A memoryGauge follows the peak anonymous RSS of the whole process. Only Linux
// reports it; elsewhere the peak reads as -1.
type memoryGauge struct{ peakKiB atomic.Int64 }

func (g *memoryGauge) watch() (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(10 * time.Millisecond); g.sample(); {
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

func (g *memoryGauge) sample() bool {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return false
	}
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return false
	}
	g.peakKiB.Store(max(g.peakKiB.Load(), kib))
	return true
}

func (g *memoryGauge) peakMiB() float64 {
	if kib := g.peakKiB.Load(); kib > 0 {
		return float64(kib) / 1024
	}
	return -1
}
