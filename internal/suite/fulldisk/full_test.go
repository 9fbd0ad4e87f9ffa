package fulldisk

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const smallDiskBytes = 6 << 20

// cramped is a store on a small disk. Its rows lie in two buckets, each with
// every other one, so deleting half frees no value file as it stands.
type cramped struct {
	*storetest.Store
	stepped    bool // there is no background goroutine
	valueBytes int
	rows       int              // that were acknowledged
	deleted    func(i int) bool // or nil
}

func diskOf(bytes int64) *faulty.Disk {
	disk := faulty.New(faulty.Options{})
	disk.SetCapacity(bytes)
	return disk
}

var smallDisks = map[string]func(*testing.T, drey.Options) *cramped{
	"simulated": func(t *testing.T, options drey.Options) *cramped {
		return &cramped{Store: storetest.On(t, diskOf(smallDiskBytes), options, storetest.Manual), stepped: true}
	},
	"tmpfs": func(t *testing.T, options drey.Options) *cramped {
		dir := filepath.Join(storetest.MountTmpfs(t, smallDiskBytes), "store")
		return &cramped{Store: storetest.In(t, dir, options, func(c *engine.Config) { c.FlushAge, c.IdleAge = 50*time.Millisecond, 10*time.Millisecond })}
	},
}

func halfOf(i int) string { return []string{"even", "odd"}[i%2] }

// key scatters the rows, so that runs overlap.
func (c *cramped) key(i int) []byte { return storetest.Numbered(i * 7919 % 1_000_000) }

func (c *cramped) batchRows() int { return 40_000 / c.valueBytes }

// write commits rows until the store has that many bytes of them, or refuses.
func (c *cramped) write(untilBytes int) error {
	for ; c.rows*c.valueBytes < untilBytes; c.rows += c.batchRows() {
		if err := c.Update(func(tx drey.Tx) (err error) {
			for i := c.rows; i < c.rows+c.batchRows() && err == nil; i++ {
				var b drey.Bucket
				if b, err = tx.CreateBucket(halfOf(i)); err == nil {
					err = b.Put(c.key(i), storetest.Noise(i, c.valueBytes))
				}
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (c *cramped) wantContent() {
	c.T.Helper()
	c.MustView(func(tx drey.Tx) {
		extra := 0
		for _, name := range storetest.ChildNames(tx.Root()) {
			extra += storetest.CountKeys(storetest.Need(tx.Bucket(name))(c.T))
		}
		for i := range c.rows {
			if c.deleted != nil && c.deleted(i) {
				continue
			}
			b, err := tx.Bucket(halfOf(i))
			if value, _ := b.Get(c.key(i)); !bytes.Equal(value, storetest.Noise(i, c.valueBytes)) {
				c.T.Fatalf("row %d is %.20x (%v)", i, value, errors.Join(err, tx.Err()))
			}
			extra--
		}
		storetest.WantEqual(c.T, "rows that were refused or deleted", extra, 0)
	})
}

// await leaves the store to its background work, which may run out of space
// on the way, as long as it gets there.
func (c *cramped) await(what string, holds func() bool) {
	c.T.Helper()
	for steps, failures := 0, 0; c.stepped; steps++ {
		worked, err := c.Step()
		if err != nil {
			storetest.WantError(c.T, err, drey.ErrNoSpace)
			failures++
		} else if !worked {
			break
		}
		if failures > 10 || steps > 1000 {
			c.T.Fatalf("stuck waiting for %s: %v\n%s", what, err, c.describe())
		}
	}
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if c.stepped || time.Since(start) > storetest.Patience {
			c.T.Fatalf("waited in vain for %s\n%s", what, c.describe())
		}
	}
}

func (c *cramped) describe() string {
	text := fmt.Sprintf("%d bytes free; %+v", storetest.Need(c.FS().FreeBytes(c.Dir))(c.T), c.Stats())
	for _, path := range c.Paths("") {
		text += fmt.Sprintf("\n%s %d", filepath.Base(path), c.FileBytes(filepath.Base(path)))
	}
	return text
}

var waysToDeleteHalf = map[string]func(c *cramped) (deleted func(i int) bool){
	"Delete": func(c *cramped) func(int) bool {
		const batch = 200
		for start := 0; start < c.rows; start += batch {
			c.MustUpdate(func(tx drey.Tx) {
				for i := start; i < min(start+batch, c.rows); i++ {
					if i%4 < 2 {
						storetest.Must(c.T, storetest.Need(tx.Bucket(halfOf(i)))(c.T).Delete(c.key(i)))
					}
				}
			})
		}
		return func(i int) bool { return i%4 < 2 }
	},
	"DeleteRange": func(c *cramped) func(int) bool {
		middle := drey.Range{Start: storetest.Numbered(250_000), End: storetest.Numbered(750_000)}
		for i := range 2 {
			c.MustUpdate(func(tx drey.Tx) { storetest.Must(c.T, storetest.Need(tx.Bucket(halfOf(i)))(c.T).DeleteRange(middle)) })
		}
		return func(i int) bool { return storetest.InRange(middle, string(c.key(i))) }
	},
	"DeleteBucket": func(c *cramped) func(int) bool {
		c.MustUpdate(func(tx drey.Tx) { storetest.Must(c.T, tx.DeleteBucket("odd")) })
		return func(i int) bool { return halfOf(i) == "odd" }
	},
}

// The default Memory leaves all that fits on the disk in one memtable, and the
// least flushes and merges on the way.
var waysToFill = []struct {
	foreign, reopen bool
	memory          int64
}{{false, false, 0}, {true, false, 8 << 20}, {false, true, 8 << 20}, {true, true, 0}}

func TestDeletingHalfGetsOutOfAFullSimulatedDisk(t *testing.T) { fillAndDeleteHalf(t, "simulated") }

// Here merges run beside the deletes, and compete with them for the reserve.
func TestDeletingHalfGetsOutOfAFullTmpfs(t *testing.T) { fillAndDeleteHalf(t, "tmpfs") }

func fillAndDeleteHalf(t *testing.T, disk string) {
	t.Parallel()
	for way, deleteHalf := range waysToDeleteHalf {
		for _, size := range []int{400, 10_000} {
			for _, how := range waysToFill[:storetest.Rounds(len(waysToFill))] {
				t.Run(fmt.Sprintf("%s/%d bytes/%+v", way, size, how), func(t *testing.T) {
					t.Parallel()
					c := smallDisks[disk](t, drey.Options{Memory: how.memory})
					c.valueBytes = size
					if c.fill(how.foreign); how.reopen {
						c.Reopen()
						c.wantContent()
					}
					c.getOut(deleteHalf)
				})
			}
		}
	}
}

func (c *cramped) fill(foreign bool) {
	if foreign {
		storetest.Must(c.T, c.write(smallDiskBytes/4))
		if !c.stepped {
			// Leave no background work, whose failure would release the reserve
			// while the other program still writes.
			c.Reopen()
			storetest.Must(c.T, c.write(c.rows*c.valueBytes+1))
			c.MustCompact()
		}
		c.TakeAllSpace()
	}
	storetest.WantError(c.T, c.write(smallDiskBytes), drey.ErrNoSpace)
	storetest.WantAtLeast(c.T, "bytes that fitted", c.rows*c.valueBytes, smallDiskBytes/4)
	c.wantContent()
}

func (c *cramped) getOut(deleteHalf func(*cramped) func(int) bool) {
	rows, deleted := c.rows, deleteHalf(c)
	c.deleted = func(i int) bool { return i < rows && deleted(i) }
	full := rows * c.valueBytes
	c.await("the space to come back", func() bool {
		stats := c.Stats()
		return stats.BackgroundError == nil && c.DiskBytes()-c.FileBytes(".reserve") < int64(full)*3/4
	})
	// Only a merge that is still under way excuses a refusal.
	storetest.Eventually(c.T, "writes to resume", func() bool {
		err := c.write(full + full/8)
		storetest.Must(c.T, storetest.Unless(!c.stepped && errors.Is(err, drey.ErrNoSpace), err))
		return err == nil
	})
	c.wantContent()
	c.Reopen()
	c.wantContent()
}

func TestRefusingAWriteDoesNotHandTheReserveToAnotherProgram(t *testing.T) {
	c := smallDisks["simulated"](t, drey.Options{})
	c.valueBytes = 400
	storetest.WantError(t, c.write(smallDiskBytes), drey.ErrNoSpace)
	c.TakeAllSpace()
	c.getOut(waysToDeleteHalf["Delete"])
}

// These reach the disk before their commit does.
func TestRefusingALargeValueOrTransactionKeepsTheReserve(t *testing.T) {
	for name, size := range map[string]struct{ rows, valueBytes int }{"value": {1, 256 << 10}, "transaction": {20_000, 400}} {
		t.Run(name, func(t *testing.T) {
			c := smallDisks["simulated"](t, drey.Options{Memory: 8 << 20})
			c.valueBytes = 400
			storetest.Must(t, c.write(smallDiskBytes/4))
			c.MustCompact()
			c.Reopen() // so that the next write makes a reserve with nothing to spare
			storetest.Must(t, c.write(c.rows*c.valueBytes+1))
			c.TakeAllSpace()
			reserved := c.FileBytes(".reserve")
			storetest.WantAtLeast(t, "the reserve", reserved, 1)
			for range 20 {
				storetest.WantError(t, c.Update(func(tx drey.Tx) (err error) {
					for i := 0; i < size.rows && err == nil; i++ {
						err = tx.Put(storetest.Numbered(i), storetest.Noise(i, size.valueBytes))
					}
					return err
				}), drey.ErrNoSpace)
				storetest.WantEqual(t, "the reserve", c.FileBytes(".reserve"), reserved)
			}
			c.getOut(waysToDeleteHalf["Delete"])
		})
	}
}

// overstating is a disk that claims more room than it gives, though not plenty.
type overstating struct{ *faulty.Disk }

type overstatingFolder struct{ vfs.Folder }

func (d overstating) OpenFolder(dir string) (vfs.Folder, error) {
	folder, err := d.Disk.OpenFolder(dir)
	return overstatingFolder{folder}, err
}

func (f overstatingFolder) FreeBytes() (int64, error) {
	free, err := f.Folder.FreeBytes()
	return free + 100<<20, err
}

func TestRefusedWritesDoNotTakeTheSpaceThatADeleteNeeds(t *testing.T) {
	c := &cramped{Store: storetest.On(t, overstating{diskOf(smallDiskBytes)}, drey.Options{}, storetest.Manual), valueBytes: 400}
	storetest.WantError(t, c.write(smallDiskBytes), drey.ErrNoSpace)
	c.MustUpdate(func(tx drey.Tx) { storetest.Must(t, errors.Join(tx.DeleteBucket("even"), tx.DeleteBucket("odd"))) })
	for steps := 0; c.write(c.rows*c.valueBytes+1) != nil; steps++ {
		_, err := c.Step()
		storetest.WantAtMost(t, fmt.Sprintf("steps until writes resume, the last with error %v", err), steps, 10)
	}
}

// A closed store has no reserve, so not a byte is left.
func TestStoreOpensAndReadsOnADiskThatFilledWhileItWasClosed(t *testing.T) {
	t.Parallel()
	for disk, open := range smallDisks {
		t.Run(disk, func(t *testing.T) {
			c := open(t, drey.Options{})
			c.valueBytes = 5000
			storetest.Must(t, errors.Join(c.write(200_000), c.Close()))
			foreign := c.TakeAllSpace()
			for range 2 {
				c.Reopen()
				storetest.WantError(t, c.write(300_000), drey.ErrNoSpace)
				c.wantContent()
			}
			storetest.Must(t, c.FS().Remove(foreign))
			storetest.Must(t, c.write(300_000))
			c.wantContent()
		})
	}
}

func TestKilledStoreOpensAndReadsOnAFullDisk(t *testing.T) {
	disk := diskOf(smallDiskBytes)
	c := &cramped{Store: storetest.On(t, disk, drey.Options{}, storetest.Manual), stepped: true, valueBytes: 400}
	storetest.Must(t, c.write(smallDiskBytes/4))
	c.TakeAllSpace()
	c.Store = storetest.On(t, disk.KillImage(), drey.Options{}, storetest.Manual)
	c.wantContent()
	c.getOut(waysToDeleteHalf["Delete"])
}

func TestReserveFollowsTheStore(t *testing.T) {
	t.Parallel()
	disk := diskOf(100 << 20)
	c := &cramped{Store: storetest.On(t, disk, drey.Options{Memory: 8 << 20}, storetest.Manual), valueBytes: 10_000}
	reserve := func() int64 {
		c.Settle()
		storetest.WantEqual(t, "bytes by Stats", c.Stats().DiskBytes, c.DiskBytes())
		return c.FileBytes(".reserve")
	}
	for _, stored := range []int{100_000, 2 << 20, 8 << 20} {
		before := reserve()
		storetest.Must(t, c.write(stored))
		storetest.WantAtLeast(t, "the reserve", reserve(), max(before+1, int64(stored/4)))
	}
	large := reserve()
	c.MustUpdate(func(tx drey.Tx) { storetest.Must(t, errors.Join(tx.DeleteBucket("even"), tx.DeleteBucket("odd"))) })
	storetest.WantAtMost(t, "the reserve of an emptied store", reserve(), large/4)
	storetest.WantAtLeast(t, "the reserve of an emptied store", reserve(), 1)

	disk.SetCapacity(2 << 30)
	storetest.WantEqual(t, "the reserve on a roomy disk", reserve(), 0)
	disk.SetCapacity(100 << 20)
	c.Reopen()
	storetest.Put(t, c, "a=1")
	storetest.WantEqual(t, "reserves", len(c.Paths(".reserve")), 1)
	storetest.Must(t, c.Close())
	storetest.WantEqual(t, "reserves of a closed store", len(c.Paths(".reserve")), 0)
}
