package background

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestWritersThatNeverPauseDoNotStarveTheFlush(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{NoSync: true}, func(c *engine.Config) { c.FlushAge = 20 * time.Millisecond })
	stop := storetest.KeepDoing(t, 4, func(worker int) error {
		return s.Update(func(tx drey.Tx) error {
			time.Sleep(2 * time.Millisecond)
			return tx.Put(storetest.Numbered(worker), nil)
		})
	})
	defer stop()
	storetest.Eventually(t, "several flushes", func() bool { return s.Stats().Flushes >= 5 })
}

// Each of these keeps a flush from happening, for as long as the test lasts.
var obstacles = map[string]func(*storetest.Store, *faulty.Disk){
	"an open transaction": func(s *storetest.Store, _ *faulty.Disk) { s.MustBegin(drey.Write) },
	"a failing flush": func(s *storetest.Store, disk *faulty.Disk) {
		disk.SetHook(func(op faulty.Op) error {
			return storetest.Unless(!strings.HasSuffix(op.Path, ".table"), drey.ErrNoSpace)
		})
		time.Sleep(time.Minute) // so that its retries are far apart
		s.T.Cleanup(func() { disk.SetHook(nil) })
		storetest.Put(s.T, s, "a=1")
	},
}

func TestUnsyncedCommitsAreSyncedInFiveSecondsWhateverElseIsStuck(t *testing.T) {
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := faulty.New(faulty.Options{})
				s := storetest.On(t, disk, drey.Options{NoSync: true})
				storetest.Put(t, s, "a=0 a=1")
				obstruct(s, disk)
				time.Sleep(5*time.Second + time.Millisecond)
				storetest.On(t, disk.CrashImage(0), drey.Options{}).WantRows("a=1")
			})
		})
	}
}

func TestGarbageIsMeasuredByWhatRowsTakeOnDisk(t *testing.T) {
	const valueBytes, zeros, noisy = 3000, 10_000, 1200
	apart, together := func(i int) bool { return i >= zeros }, func(i int) bool { return i%((zeros+noisy)/noisy) == 0 }
	for name, c := range map[string]struct {
		isNoise func(i int) bool
		byRange bool
	}{"apart": {apart, false}, "together": {together, false}, "by range": {apart, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storetest.InMemory(t, drey.Options{Compression: drey.FastCompression}, storetest.Manual)
			var noise []int
			s.MustUpdate(func(tx drey.Tx) {
				for i := range zeros + noisy {
					value := make([]byte, valueBytes)
					if c.isNoise(i) {
						value, noise = storetest.Noise(i, valueBytes), append(noise, i)
					}
					storetest.Must(t, tx.Put(storetest.Numbered(i), value))
				}
			})
			s.MustCompact()
			before, doomed := s.DiskBytes(), noise[len(noise)/4:len(noise)*3/4]
			s.MustUpdate(func(tx drey.Tx) {
				if c.byRange {
					storetest.Must(t, tx.DeleteRange(drey.Range{Start: storetest.Numbered(doomed[0]), End: storetest.Numbered(doomed[len(doomed)-1] + 1)}))
					return
				}
				for _, i := range doomed {
					storetest.Must(t, tx.Delete(storetest.Numbered(i)))
				}
			})
			storetest.Need(s.Step())(t) // the flush
			dead := int64(len(doomed) * valueBytes)
			storetest.WantAtLeast(t, "reported garbage", s.Stats().GarbageBytes, dead*3/4)
			storetest.WantAtMost(t, "reported garbage", s.Stats().GarbageBytes, dead*5/4)
			s.Settle()
			storetest.WantAtMost(t, "the idle store", s.DiskBytes(), before-dead*9/10)
		})
	}
}

func TestAFailureStandsUntilTheWorkThatFailedSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faulty.New(faulty.Options{})
		s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, enginetest.Background, storetest.LiveMappings(disk))
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 60, 30) })
		s.MustCompact()
		base := s.Paths(".table")[0]
		storetest.Must(t, disk.FlipBit(base, 80))
		overwrite := func() {
			// A writer is told of each failure once.
			storetest.Eventually(t, "a commit", func() bool {
				return s.Update(func(tx drey.Tx) error { storetest.PutNumbered(t, tx, 30, 30); return nil }) == nil
			})
		}
		overwrite()
		time.Sleep(time.Second)
		storetest.WantError(t, s.Stats().BackgroundError, drey.ErrCorrupt)

		before := s.Stats()
		for range 20 {
			overwrite()
			for range 100 {
				time.Sleep(time.Second)
				storetest.WantError(t, s.Stats().BackgroundError, drey.ErrCorrupt)
			}
		}
		storetest.WantAtLeast(t, "flushes meanwhile", s.Stats().Flushes, before.Flushes+1)
		storetest.WantAtLeast(t, "merges meanwhile", s.Stats().Merges, before.Merges+1)

		storetest.Must(t, disk.FlipBit(base, 80))
		time.Sleep(2 * time.Minute)
		storetest.Must(t, s.Stats().BackgroundError)
	})
}
