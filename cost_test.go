package drey_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/vfs"
)

// These tests measure the whole heap, so none runs in parallel with others.

// work is what can be counted of an operation's cost.
type work struct{ reads, written, allocated int64 }

func (s *store) workSoFar() work {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return work{s.disk.Reads.Load(), s.Stats().BytesWritten, int64(memory.TotalAlloc)}
}

// uncached makes a read of every block that is looked at, in a store of any size.
func uncached(c *engine.Config) { c.Files.CacheBytes = 0 }

// wantAboutLinear runs one transaction, and all the work that it leaves, on a
// store and on another of four times the keys. Quadratic work would be 16 times
// as much.
func wantAboutLinear(t *testing.T, keys int, transaction func(tx drey.Tx, keys int), tunings ...tuning) {
	measure := func(keys int) work {
		s := memoryStore(t, drey.Options{Memory: 8 << 20}, append(tunings, manual, enginetest.Unmapped, uncached)...)
		s.update(func(tx drey.Tx) { putNumbered(t, tx, keys, 8) })
		s.compact()
		before := s.workSoFar()
		s.update(func(tx drey.Tx) { transaction(tx, keys) })
		s.settle()
		after := s.workSoFar()
		s.view(func(tx drey.Tx) { wantEqual(t, "keys", countKeys(tx.Root()), keys/2) })
		return work{after.reads - before.reads, after.written - before.written, after.allocated - before.allocated}
	}
	few, many := measure(keys/4), measure(keys)
	wantAtMost(t, "reads", many.reads, 10*few.reads)
	wantAtMost(t, "bytes written", many.written, 10*few.written)
	wantAtMost(t, "bytes allocated", many.allocated, 10*few.allocated)
}

func TestManyRangeDeletesInOneTransactionAreNotQuadratic(t *testing.T) {
	wantAboutLinear(t, 16*rounds(5000), func(tx drey.Tx, keys int) {
		for i := range keys / 4 {
			start := i * 7919 % (keys / 4) * 4
			must(t, tx.DeleteRange(drey.Range{Start: numbered(start), End: numbered(start + 2)}))
		}
	}, func(c *engine.Config) { c.BatchBytes, c.SpillBytes = 32<<10, 32<<10 }) // so that what each spill costs adds up
}

func TestManyPopsInOneTransactionAreNotQuadratic(t *testing.T) {
	for _, end := range []func(*drey.Cursor) bool{(*drey.Cursor).First, (*drey.Cursor).Last} {
		wantAboutLinear(t, 8*rounds(1500), func(tx drey.Tx, keys int) {
			for range keys / 2 {
				c := tx.Cursor(everything)
				end(c)
				must(t, tx.Delete(c.Key()))
			}
		})
	}
}

// The heap is measured at each sync of a table or a manifest, when what built
// it is still alive, and with no other goroutine to add garbage.
func TestLongKeysWithOnePrefixStayUnderTheCeiling(t *testing.T) {
	const ceiling = 8 << 20
	keys, prefix := rounds(450), bytes.Repeat([]byte("p"), 65_000)
	key := func(i int) []byte { return append(slices.Clip(prefix), numbered(i)...) }
	before, disk := liveHeapBytes(), &enginetest.Disk{FS: vfs.Disk}
	s := storeIn(t, t.TempDir(), drey.Options{Memory: ceiling, NoSync: true}, manual, enginetest.Unmapped, func(c *engine.Config) { c.FS = disk })
	var peak int64
	measure := func(string) { peak = max(peak, liveHeapBytes()-before) }
	disk.BeforeSync.Store(&measure)
	for i := range keys {
		must(t, s.Put(key(i*7919%keys), nil))
		if i%50 == 49 {
			s.settle()
		}
	}
	s.compact()
	s.reopen()
	for i := range keys {
		must(t, errorOf(s.Get(key(i))))
	}
	measure("")
	wantAtMost(t, "live heap", peak, ceiling*3/4) // the rest is for garbage
}

func TestFlushedMemtablesLeaveTheHeap(t *testing.T) {
	const commits, keys, valueBytes = 6, 1000, 1000
	before := liveHeapBytes()
	s := storeIn(t, t.TempDir(), drey.Options{NoSync: true}, manual)
	watcher := need(s.Watch(between("x", "y")))(t)
	defer watcher.Close()
	for commit := range commits {
		// Every kind of transaction touches the memtable, and leaves its slot for reuse.
		must(t, s.writerFor(2*commit)(func(tx drey.Tx) error {
			putNumbered(t, tx, keys, valueBytes)
			wantEqual(t, "keys", countKeys(tx.Root()), keys)
			return nil
		}))
		s.wantNumbered(keys, valueBytes)
	}
	held := liveHeapBytes() - before
	wantAtLeast(t, "live heap with a memtable", held, commits*keys*valueBytes)
	s.settle()
	runtime.GC() // a pool lets go at the second collection
	wantAtMost(t, "live heap after the flush", liveHeapBytes()-before, held/10)
}
