package background

import (
	"fmt"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// scaledDown is larger than tiny, so that a file's fixed costs do not hide the
// size of its data.
func scaledDown(c *engine.Config) {
	storetest.Manual(c)
	c.MemtableBytes, c.BatchBytes, c.SpillBytes, c.InlineBytes = 128<<10, 32<<10, 64<<10, 16<<10
	c.Table.TableBytes, c.ValueFileBytes, c.StepBytes, c.PointedBytes = 256<<10, 256<<10, 256<<10, 512<<10
}

// churn is about 2 MB of rows in a scaled-down store.
type churn struct {
	*storetest.Store
	keys, valueBytes int
}

const churnSlackBytes = 128 << 10

func forEachValueSize(t *testing.T, scenario func(*testing.T, churn)) {
	t.Parallel()
	for _, size := range []int{300, 5000} {
		t.Run(fmt.Sprintf("%d bytes", size), func(t *testing.T) {
			scenario(t, churn{storetest.InMemory(t, drey.Options{NoSync: true}, scaledDown), 2_000_000 / size, size})
		})
	}
}

// forEachKey goes over the keys out of order, in transactions of some 15 KB.
// After each it lets the background do what it has to.
func (c churn) forEachKey(do func(tx drey.Tx, i int) error) {
	for next := 0; next < c.keys; {
		c.MustUpdate(func(tx drey.Tx) {
			for end := min(next+15_000/c.valueBytes, c.keys); next < end; next++ {
				storetest.Must(c.T, do(tx, next*7919%c.keys))
			}
		})
		if next%(c.keys/8) < 15_000/c.valueBytes {
			c.Settle()
		}
	}
}

func (c churn) putKey(tx drey.Tx, i int) error {
	return tx.Put(storetest.Numbered(i), storetest.Noise(i, c.valueBytes))
}

func (c churn) liveBytes(keys int) int64 {
	return int64(keys * (len(storetest.Numbered(0)) + c.valueBytes))
}

// wantShrunk leaves the store alone, and expects it to fit its keys.
func (c churn) wantShrunk(keys int) {
	c.T.Helper()
	c.Settle()
	c.MustView(func(tx drey.Tx) { storetest.WantEqual(c.T, "keys", storetest.CountKeys(tx.Root()), keys) })
	storetest.WantAtMost(c.T, "bytes on disk", c.DiskBytes(), c.liveBytes(keys)*3/2+churnSlackBytes)
}

func TestSpaceComesBackAfterScatteredDeletes(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		c.forEachKey(c.putKey)
		storetest.WantAtLeast(t, "bytes on disk", c.DiskBytes(), c.liveBytes(c.keys))
		c.forEachKey(func(tx drey.Tx, i int) error {
			if i%20 == 0 {
				return nil
			}
			return tx.Delete(storetest.Numbered(i))
		})
		c.wantShrunk((c.keys + 19) / 20)
	})
}

func TestSpaceComesBackAfterARangeDeleteAndAReopen(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		c.forEachKey(c.putKey)
		c.MustUpdate(func(tx drey.Tx) {
			storetest.Must(t, tx.DeleteRange(drey.Range{Start: storetest.Numbered(c.keys / 20)}))
		})
		c.Reopen()
		c.wantShrunk(c.keys / 20)
	})
}

func TestSpaceComesBackAfterDeletingABucket(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		c.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, storetest.CreatePath(t, tx, "a/b"), c.keys, c.valueBytes) })
		c.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteBucket("a")) })
		c.wantShrunk(0)
	})
}

func TestSpaceComesBackAfterExpiryWhileClosed(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		c.forEachKey(func(tx drey.Tx, i int) error {
			if i%20 == 0 {
				return c.putKey(tx, i)
			}
			return tx.PutTTL(storetest.Numbered(i), storetest.Noise(i, c.valueBytes), time.Hour+time.Duration(i)*time.Second)
		})
		c.wantShrunk(c.keys)
		storetest.Must(t, c.Close())
		c.Clock.Advance(24 * time.Hour)
		c.Open()
		c.wantShrunk((c.keys + 19) / 20)
	})
}

// Neither a sample of the keys nor their share of the table shows that value.
func TestSpaceComesBackFromOneLargeValueAmongSmallOnes(t *testing.T) {
	t.Parallel()
	const keys, start, large, end, largeBytes = 20_000, 5000, 5590, 5600, 2 << 20
	for name, hide := range map[string]func(drey.Tx) error{
		"small puts": func(tx drey.Tx) (err error) {
			for i := start; i < end && err == nil; i++ {
				err = tx.Put(storetest.Numbered(i), nil)
			}
			return err
		},
		"a range delete": func(tx drey.Tx) error {
			return tx.DeleteRange(drey.Range{Start: storetest.Numbered(start), End: storetest.Numbered(end)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
			s.MustUpdate(func(tx drey.Tx) {
				storetest.PutNumbered(t, tx, keys, 8)
				storetest.Must(t, tx.Put(storetest.Numbered(large), storetest.Noise(1, largeBytes)))
			})
			s.Settle()
			storetest.WantEqual(t, "bytes of values", s.FileBytes(".values"), withIndex(largeBytes))
			storetest.Must(t, s.Update(hide))
			s.Settle()
			storetest.WantEqual(t, "bytes of values", s.FileBytes(".values"), 0)
		})
	}
}

func TestRecoveryTrimsValuesThatWereNeverCommitted(t *testing.T) {
	const committed = 100_000
	disk := faulty.New(faulty.Options{})
	killed := storetest.On(t, disk, drey.Options{}, storetest.Manual)
	storetest.PutNumbered(t, killed, 1, committed)
	storetest.Must(t, killed.MustBegin(drey.Write).Put([]byte("uncommitted"), storetest.Noise(1, 10*committed)))
	storetest.WantEqual(t, "value files", len(killed.Paths(".values")), 1)
	s := storetest.On(t, disk.KillImage(), drey.Options{}, storetest.Manual)
	storetest.WantEqual(t, "bytes of values", s.FileBytes(".values"), withIndex(committed))
	s.WantNumbered(1, committed)
}

func TestOverwritingKeepsTheDiskBounded(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		for range 1 + storetest.Rounds(3) {
			c.forEachKey(func(tx drey.Tx, i int) error {
				if i%100 == 0 {
					storetest.WantAtMost(t, "bytes on disk", c.DiskBytes(), c.liveBytes(c.keys)*22/10+churnSlackBytes)
				}
				return c.putKey(tx, i)
			})
		}
		c.wantShrunk(c.keys)
		c.WantNumbered(c.keys, c.valueBytes)
	})
}

func TestLongReaderKeepsItsFilesAndNoOthers(t *testing.T) {
	forEachValueSize(t, func(t *testing.T, c churn) {
		c.forEachKey(c.putKey)
		c.Reopen()
		reader, held := c.MustBegin(drey.Read), c.DiskBytes()
		c.forEachKey(c.putKey)
		c.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Clear()) })
		c.Settle()
		storetest.WantAtMost(t, "bytes on disk", c.DiskBytes(), held+churnSlackBytes)
		storetest.WantAtLeast(t, "garbage", c.Stats().GarbageBytes, c.liveBytes(c.keys))
		storetest.WantNumbered(t, reader.Root(), c.keys, c.valueBytes)
		reader.Rollback()
		c.wantShrunk(0)
	})
}

func TestBackgroundReclaimsWithNoCallAtAll(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, scaledDown, enginetest.Background)
	s.MustUpdate(func(tx drey.Tx) {
		for i := range 200 {
			storetest.Must(t, tx.PutTTL(storetest.Numbered(i), storetest.Noise(i, 5000), time.Hour))
		}
	})
	reader := s.MustBegin(drey.Read)
	s.Clock.Advance(2 * time.Hour)
	storetest.Eventually(t, "the lapsed values to be dropped", func() bool { return s.Stats().ValueFiles == 0 })
	storetest.WantNumbered(t, reader.Root(), 200, 5000)
	reader.Rollback()
	storetest.Eventually(t, "their files to go", func() bool { return s.DiskBytes() < churnSlackBytes })
}

func TestReadsSettleTheStore(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual, func(c *engine.Config) { c.IdleAge = time.Hour })
	for run := range 3 {
		s.MustUpdate(func(tx drey.Tx) {
			for i := range 100 {
				storetest.Must(t, tx.Put(storetest.Numbered(3*i+run), nil))
			}
		})
		s.Settle()
	}
	storetest.WantEqual(t, "runs while nobody reads", s.Stats().Runs, 3)
	for passes := 0; s.Stats().Runs > 1; passes++ {
		storetest.WantAtMost(t, "passes of reading", passes, 1000)
		s.MustView(func(tx drey.Tx) {
			for c, i := tx.Cursor(storetest.All), 0; i < 1000; i++ {
				c.Seek(storetest.Numbered(100))
			}
		})
		s.Settle()
	}
}

func TestOpenWriteCloseCyclesLeaveFewFiles(t *testing.T) {
	t.Parallel()
	for _, size := range []int{20, 5000} {
		cycles := storetest.Rounds(300)
		s := storetest.InMemory(t, drey.Options{})
		for i := range cycles {
			storetest.Must(t, s.Put(storetest.Numbered(i*7%cycles), storetest.Noise(i*7%cycles, size)))
			s.Reopen()
			storetest.WantAtMost(t, "files", len(s.Paths("")), 40)
		}
		s.WantNumbered(cycles, size)
		storetest.WantAtMost(t, "bytes on disk", s.DiskBytes(), int64(cycles*size*3/2+1<<20))
	}
}

// withIndex returns what a plain value takes in its file, if its index is one page.
func withIndex(valueBytes int64) int64 {
	const pieceBytes, entryBytes, checksumBytes = 64 << 10, 8, 8
	return valueBytes + (valueBytes+pieceBytes-1)/pieceBytes*entryBytes + checksumBytes
}
