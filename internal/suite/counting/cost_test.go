package counting

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

func smallBlocks(c *engine.Config) { c.Table.BlockBytes = 64 }

// uncache reopens the store so that it reads each block that it looks at. It is opened
// as usual again for the Check that ends the test.
func (s *scene) uncache() {
	usual := s.Tunings
	s.Tunings = append(s.Tunings, enginetest.Unmapped, func(c *engine.Config) { c.Files.CacheBytes = 0 })
	s.commit(s.Reopen)
	s.Tunings = usual
	s.t.Cleanup(func() {
		s.tx.Rollback()
		s.Reopen()
	})
}

func (s *scene) readsOf(work func()) int64 {
	before := s.Disk.Reads.Load()
	work()
	return s.Disk.Reads.Load() - before
}

func TestCountingASettledStoreReadsOnlyTheEndsOfTheRange(t *testing.T) {
	// An end takes a footer, two nodes of the index and a block, and a page to find each.
	const readsForAnEnd = 7
	for _, options := range []drey.Options{{}, {EncryptionKey: storetest.SecretKey}} {
		s := newScene(t, options, smallBlocks)
		s.load()
		s.uncache()
		storetest.WantAtLeast(t, "reads of a scan", s.readsOf(func() { storetest.CountKeys(s.bucket) }), keys/10)
		for r, want := range map[*drey.Range]int64{{}: keys, new(between(17, keys-1000)): keys - 1017, new(between(5000, 5003)): 3} {
			storetest.WantAtMost(t, "reads of Count", s.readsOf(func() {
				storetest.WantEqual(t, "Count", storetest.Need(s.bucket.Count(*r))(t), want)
			}), 2*readsForAnEnd)
			storetest.WantAtMost(t, "reads of Estimate", s.readsOf(func() {
				storetest.WantEqual(t, "Estimate", storetest.Need(s.bucket.Estimate(*r))(t).Keys, want)
			}), 2*readsForAnEnd)
		}
	}
}

func TestCountLooksUpAFewRecentWritesAndScansNothing(t *testing.T) {
	const writes = 10
	s := newScene(t, drey.Options{}, smallBlocks)
	s.load()
	s.uncache()
	for i := range writes {
		storetest.Must(t, s.bucket.Delete(storetest.Numbered(i*keys/writes)))
	}
	storetest.WantAtMost(t, "reads", s.readsOf(func() {
		storetest.WantEqual(t, "Count", storetest.Need(s.bucket.Count(storetest.All))(t), keys-writes)
	}), 30+5*writes)
}

func TestEstimateReadsNoMoreOfALargerRange(t *testing.T) {
	s := newScene(t, drey.Options{}, smallBlocks)
	histories["overwrites"](s)
	s.uncache()
	storetest.WantAtLeast(t, "runs", s.Stats().Runs, 3)
	reads := func(r drey.Range) int64 { return s.readsOf(func() { storetest.Need(s.bucket.Estimate(r))(t) }) }
	storetest.WantAtMost(t, "reads for twenty times the keys", reads(storetest.All), 2*reads(between(0, keys/20)))
}
