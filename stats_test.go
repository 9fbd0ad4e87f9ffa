package drey_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

func TestOldestTransactionIsFoundAmongMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Tiny(t, drey.Options{})
		// These are more than there are slots, so most are parked.
		var open []drey.Tx
		var began []time.Time
		random := rand.New(rand.NewPCG(1, 2))
		for step := 0; step < 600 || len(open) > 0; step++ {
			if step < 600 && (len(open) == 0 || random.IntN(3) > 0) {
				open, began = append(open, s.MustBegin(storetest.OneOf(random, drey.Read, drey.Optimistic))), append(began, time.Now())
			} else {
				i := storetest.OneOf(random, 0, random.IntN(len(open)))
				open[i].Rollback()
				open, began = append(open[:i], open[i+1:]...), append(began[:i], began[i+1:]...)
			}
			time.Sleep(storetest.OneOf(random, time.Millisecond, time.Second))
			if age := s.Stats().OldestTransaction; len(open) > 0 && (age < time.Since(began[0]) || age > time.Since(began[0])+100*time.Millisecond) {
				t.Fatalf("the oldest transaction is said to be %v old, and is %v", age, time.Since(began[0]))
			}
		}
		storetest.WantEqual(t, "the age with none open", s.Stats().OldestTransaction, 0)
	})
}

func TestStatsTimeAHeldSyncByTheSystemsClock(t *testing.T) {
	const held = 100 * time.Millisecond
	const tick = 20 * time.Millisecond // by which the clock of package time may be off on Windows
	start, s := time.Now(), storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	waiting, release := s.HoldSyncs()
	done := storetest.InBackground(func() error { return s.Update(putA) })
	<-waiting
	time.Sleep(held)
	release()
	storetest.Must(t, <-done)
	stats := s.Stats()
	for _, took := range []time.Duration{stats.CommitTime, stats.SyncTime, stats.SlowestCommit, stats.SlowestSync} {
		storetest.WantAtLeast(t, "the time", int64(took), int64(held-tick))
		storetest.WantAtMost(t, "the time", int64(took), int64(time.Since(start)+tick))
	}
}

func TestStatsTimeCommitsAndSyncs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there these times come from a counter that synctest does not control")
	}
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Tiny(t, drey.Options{})
		storetest.Put(t, s, "a=1")
		waiting, release := s.HoldSyncs()
		done := storetest.InBackground(func() error {
			return s.Update(func(tx drey.Tx) error {
				time.Sleep(time.Second) // The transaction's own work does not count.
				return putA(tx)
			})
		})
		<-waiting
		time.Sleep(3 * time.Second)
		release()
		storetest.Must(t, <-done)
		times := func(s drey.Stats) [4]time.Duration {
			return [...]time.Duration{s.CommitTime, s.SyncTime, s.SlowestCommit, s.SlowestSync}
		}
		const held = 3 * time.Second
		storetest.WantEqual(t, "the times", times(s.Stats()), [...]time.Duration{held, held, held, held})
		time.Sleep(2 * time.Minute)
		storetest.WantEqual(t, "the times later", times(s.Stats()), [...]time.Duration{held, held, 0, 0})
	})
}

func TestStatsCountOnlyReadsThatNeedTheCache(t *testing.T) {
	const keys, passes = 1000, 20
	for _, key := range [][]byte{nil, storetest.SecretKey} {
		s := storetest.InMemory(t, drey.Options{EncryptionKey: key}, storetest.Manual)
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, 1000) })
		s.MustCompact()
		s.Reopen()
		for i := range keys * passes {
			storetest.Need(s.Get(storetest.Numbered(i % keys)))(t)
		}
		stats := s.Stats()
		if key == nil {
			storetest.WantEqual(t, "reads of a plain store's cache", stats.CacheHits+stats.CacheMisses, 0)
			continue
		}
		// The counts go by a sample, so these bounds are many times its error away.
		storetest.WantAtLeast(t, "hits", stats.CacheHits, keys*passes/2)
		storetest.WantAtMost(t, "hits", stats.CacheHits, 4*keys*passes)
		storetest.WantAtLeast(t, "misses", stats.CacheMisses, 1)
		storetest.WantAtMost(t, "misses", stats.CacheMisses, 5*keys)
	}
}

func TestEstimatedKeysFollowTheStoreWithoutReading(t *testing.T) {
	const keys = 20_000
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual, func(c *engine.Config) { c.BatchBytes = 16 << 10 })
	want := func(state string, keys int64, factor float64) {
		t.Helper()
		reads, mappings := s.Disk.Reads.Load(), s.Disk.OpenMappings.Load()
		got := s.Stats().EstimatedKeys
		if float64(got) > factor*float64(keys) || factor*float64(got) < float64(keys) {
			t.Errorf("%s, %d keys are estimated as %d", state, keys, got)
		}
		storetest.WantEqual(t, "reads and mappings", s.Disk.Reads.Load()-reads+s.Disk.OpenMappings.Load()-mappings, 0)
	}
	want("at first", 0, 1)
	storetest.Put(t, s, "key000000=1 key000001=2 key000002=3")
	want("in memory", 3, 1)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, 20) })
	s.MustCompact()
	s.Reopen()
	want("settled", keys, 1)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, 20) })
	want("overwritten", keys, 1.3)
	s.MustCompact()
	s.MustUpdate(func(tx drey.Tx) {
		for i := 0; i < keys; i += 2 {
			storetest.Must(t, tx.Delete(storetest.Numbered(i)))
		}
	})
	want("half deleted", keys/2, 1.3)
	s.MustUpdate(func(tx drey.Tx) {
		for i := 0; i < keys; i += 2 {
			storetest.Must(t, tx.PutTTL(storetest.Numbered(i), storetest.Noise(i, 20), time.Hour))
		}
	})
	s.MustCompact()
	s.Clock.Advance(2 * time.Hour)
	want("half lapsed", keys/2, 1.3)
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteRange(drey.Range{End: storetest.Numbered(keys / 2)})) })
	s.Settle()
	want("after a range delete", keys/4, 1.3)
}

func TestKeysInTablesOfVersion1AreNotEstimated(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, old storetest.Version1) {
		s := storetest.In(t, old.Unpack(t), old.Options(), storetest.Manual)
		storetest.WantEqual(t, "the estimate", s.Stats().EstimatedKeys, -1)
		s.MustCompact()
		storetest.WantAtLeast(t, "the estimate after Compact", s.Stats().EstimatedKeys, 1)
	}, enginetest.Closed)
}
