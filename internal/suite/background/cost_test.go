package background

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
)

// These tests measure the whole heap, so none runs in parallel with others.

// work is what can be counted of an operation's cost.
type work struct{ reads, written, allocated int64 }

func workSoFar(s *storetest.Store) work {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return work{s.Disk.Reads.Load(), s.Stats().BytesWritten, int64(memory.TotalAlloc)}
}

// uncached makes a read of every block that is looked at, in a store of any size.
func uncached(c *engine.Config) { c.Files.CacheBytes = 0 }

// wantAboutLinear runs one transaction, and all the work that it leaves, on a
// store and on another of four times the keys. Quadratic work would be 16 times
// as much.
func wantAboutLinear(t *testing.T, keys int, transaction func(tx drey.Tx, keys int), tunings ...storetest.Tuning) {
	measure := func(keys int) work {
		s := storetest.InMemory(t, drey.Options{Memory: 8 << 20}, append(tunings, storetest.Manual, enginetest.Unmapped, uncached)...)
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, 8) })
		s.MustCompact()
		before := workSoFar(s)
		s.MustUpdate(func(tx drey.Tx) { transaction(tx, keys) })
		s.Settle()
		after := workSoFar(s)
		s.MustView(func(tx drey.Tx) { storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), keys/2) })
		return work{after.reads - before.reads, after.written - before.written, after.allocated - before.allocated}
	}
	few, many := measure(keys/4), measure(keys)
	storetest.WantAtMost(t, "reads", many.reads, 10*few.reads)
	storetest.WantAtMost(t, "bytes written", many.written, 10*few.written)
	storetest.WantAtMost(t, "bytes allocated", many.allocated, 10*few.allocated)
}

func TestManyRangeDeletesInOneTransactionAreNotQuadratic(t *testing.T) {
	wantAboutLinear(t, 16*storetest.Rounds(5000), func(tx drey.Tx, keys int) {
		for i := range keys / 4 {
			start := i * 7919 % (keys / 4) * 4
			storetest.Must(t, tx.DeleteRange(drey.Range{Start: storetest.Numbered(start), End: storetest.Numbered(start + 2)}))
		}
	}, func(c *engine.Config) { c.BatchBytes, c.SpillBytes = 32<<10, 32<<10 }) // so that what each spill costs adds up
}

func TestManyPopsInOneTransactionAreNotQuadratic(t *testing.T) {
	for _, end := range []func(*drey.Cursor) bool{(*drey.Cursor).First, (*drey.Cursor).Last} {
		wantAboutLinear(t, 8*storetest.Rounds(1500), func(tx drey.Tx, keys int) {
			for range keys / 2 {
				c := tx.Cursor(storetest.All)
				end(c)
				storetest.Must(t, tx.Delete(c.Key()))
			}
		})
	}
}

// The heap is measured at each sync of a table or a manifest, when what built
// it is still alive, and with no other goroutine to add garbage.
func TestLongKeysWithOnePrefixStayUnderTheCeiling(t *testing.T) {
	const ceiling = 8 << 20
	keys, prefix := storetest.Rounds(450), bytes.Repeat([]byte("p"), 65_000)
	key := func(i int) []byte { return append(slices.Clip(prefix), storetest.Numbered(i)...) }
	before, disk := storetest.LiveHeapBytes(), &enginetest.Disk{FS: vfs.Disk}
	s := storetest.In(t, t.TempDir(), drey.Options{Memory: ceiling, NoSync: true}, storetest.Manual, enginetest.Unmapped, func(c *engine.Config) { c.FS = disk })
	var peak int64
	measure := func(string) { peak = max(peak, storetest.LiveHeapBytes()-before) }
	disk.BeforeSync.Store(&measure)
	for i := range keys {
		storetest.Must(t, s.Put(key(i*7919%keys), nil))
		if i%50 == 49 {
			s.Settle()
		}
	}
	s.MustCompact()
	s.Reopen()
	for i := range keys {
		storetest.Must(t, storetest.ErrorOf(s.Get(key(i))))
	}
	measure("")
	storetest.WantAtMost(t, "live heap", peak, ceiling*3/4) // the rest is for garbage
}

func TestFlushedMemtablesLeaveTheHeap(t *testing.T) {
	const commits, keys, valueBytes = 6, 1000, 1000
	before := storetest.LiveHeapBytes()
	s := storetest.In(t, t.TempDir(), drey.Options{NoSync: true}, storetest.Manual)
	watcher := storetest.Need(s.Watch(storetest.Between("x", "y")))(t)
	defer watcher.Close()
	for commit := range commits {
		// Every kind of transaction touches the memtable, and leaves its slot for reuse.
		storetest.Must(t, s.WriterFor(2*commit)(func(tx drey.Tx) error {
			storetest.PutNumbered(t, tx, keys, valueBytes)
			storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), keys)
			return nil
		}))
		s.WantNumbered(keys, valueBytes)
	}
	held := storetest.LiveHeapBytes() - before
	storetest.WantAtLeast(t, "live heap with a memtable", held, commits*keys*valueBytes)
	s.Settle()
	runtime.GC() // a pool lets go at the second collection
	storetest.WantAtMost(t, "live heap after the flush", storetest.LiveHeapBytes()-before, held/10)
}
