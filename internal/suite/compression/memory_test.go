package compression

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
)

// watchHeap returns a function that ends the watch, and gives the most by which the
// live heap grew. Training touches no file, so the heap is measured at every
// collection, and those are made frequent.
func watchHeap(t *testing.T) (peak func() int64) {
	before, percent := storetest.LiveHeapBytes(), debug.SetGCPercent(25)
	var most atomic.Int64
	var stopped atomic.Bool
	var measure func(int)
	measure = func(int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		most.Store(max(most.Load(), int64(live[0].Value.Uint64())-before))
		if !stopped.Load() {
			runtime.AddCleanup(new([64]byte), measure, 0)
		}
	}
	measure(0)
	t.Cleanup(func() {
		stopped.Store(true)
		debug.SetGCPercent(percent)
	})
	return most.Load
}

// It measures the whole heap, so no test of this package runs in parallel. The words
// keep changing, so that the store trains again and again, and has many dictionaries.
func TestMemoryIsACeilingWhileTraining(t *testing.T) {
	if testing.Short() {
		t.Skip("writes several memtables")
	}
	const valueBytes, batch, languages = 1000, 100, 4
	for _, c := range []struct {
		ceiling int64
		setting drey.Compression
		keys    int
	}{{8 << 20, drey.FastCompression, 7000}, {8 << 20, drey.BestCompression, 4000}, {128 << 20, drey.BestCompression, 20_000}} {
		t.Run(fmt.Sprintf("%d MiB at setting %d", c.ceiling>>20, c.setting), func(t *testing.T) {
			random, peak := rand.New(rand.NewPCG(1, 1)), watchHeap(t)
			s := storetest.OnDisk(t, drey.Options{Memory: c.ceiling, Compression: c.setting, NoSync: true})
			key := func(i int) []byte { return storetest.Numbered(i * 7919 % c.keys) }
			readSome := func(written int) {
				for range 10 {
					storetest.Need(s.Get(key(random.IntN(written))))(t)
				}
				stats := s.Stats()
				storetest.WantAtMost(t, "memory by Stats", stats.MemoryBytes+stats.PinnedBytes, c.ceiling)
			}
			for first := 0; first < c.keys; first += batch {
				words := texttest.New(uint64(first*languages/c.keys), 100)
				s.MustUpdate(func(tx drey.Tx) {
					storetest.Must(t, tx.Put(fmt.Append(nil, "large", first), words.Text(random, 8000)))
					for i := range batch {
						storetest.Must(t, tx.Put(key(first+i), words.Text(random, valueBytes)))
					}
				})
				readSome(first + batch)
			}
			s.MustCompact()
			readSome(c.keys)
			// A scan unpacks more than the smaller ceiling, and must not hold on to it.
			s.MustView(func(tx drey.Tx) {
				for range tx.Scan(storetest.All) {
				}
				storetest.WantAtMost(t, "the tables", s.FileBytes(".table"), int64(c.keys*valueBytes*2/3))
				storetest.WantAtLeast(t, "the most live heap", peak(), c.ceiling/10)
				storetest.WantAtMost(t, "the most live heap", peak(), c.ceiling*3/4) // the rest is for garbage
			})
		})
	}
}
