package drey_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const smallDiskBytes = 6 << 20

// cramped is a store on a small disk. Its rows lie in two buckets, each with
// every other one, so deleting half frees no value file as it stands.
type cramped struct {
	*store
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
		return &cramped{store: storeOn(t, diskOf(smallDiskBytes), options, manual), stepped: true}
	},
	"tmpfs": func(t *testing.T, options drey.Options) *cramped {
		dir := filepath.Join(mountSmallDisk(t, smallDiskBytes), "store")
		return &cramped{store: storeIn(t, dir, options, func(c *engine.Config) { c.FlushAge, c.IdleAge = 50*time.Millisecond, 10*time.Millisecond })}
	},
}

func halfOf(i int) string { return []string{"even", "odd"}[i%2] }

// key scatters the rows, so that runs overlap.
func (c *cramped) key(i int) []byte { return numbered(i * 7919 % 1_000_000) }

func (c *cramped) batchRows() int { return 40_000 / c.valueBytes }

// write commits rows until the store has that many bytes of them, or refuses.
func (c *cramped) write(untilBytes int) error {
	for ; c.rows*c.valueBytes < untilBytes; c.rows += c.batchRows() {
		if err := c.Update(func(tx drey.Tx) (err error) {
			for i := c.rows; i < c.rows+c.batchRows() && err == nil; i++ {
				var b drey.Bucket
				if b, err = tx.CreateBucket(halfOf(i)); err == nil {
					err = b.Put(c.key(i), noise(i, c.valueBytes))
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
	c.t.Helper()
	c.view(func(tx drey.Tx) {
		extra := 0
		for _, name := range childNames(tx.Root()) {
			extra += countKeys(need(tx.Bucket(name))(c.t))
		}
		for i := range c.rows {
			if c.deleted != nil && c.deleted(i) {
				continue
			}
			b, err := tx.Bucket(halfOf(i))
			if value, _ := b.Get(c.key(i)); !bytes.Equal(value, noise(i, c.valueBytes)) {
				c.t.Fatalf("row %d is %.20x (%v)", i, value, errors.Join(err, tx.Err()))
			}
			extra--
		}
		wantEqual(c.t, "rows that were refused or deleted", extra, 0)
	})
}

// await leaves the store to its background work, which may run out of space
// on the way, as long as it gets there.
func (c *cramped) await(what string, holds func() bool) {
	c.t.Helper()
	for steps, failures := 0, 0; c.stepped; steps++ {
		worked, err := c.Step()
		if err != nil {
			wantError(c.t, err, drey.ErrNoSpace)
			failures++
		} else if !worked {
			break
		}
		if failures > 10 || steps > 1000 {
			c.t.Fatalf("stuck waiting for %s: %v\n%s", what, err, c.describe())
		}
	}
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if c.stepped || time.Since(start) > patience {
			c.t.Fatalf("waited in vain for %s\n%s", what, c.describe())
		}
	}
}

func (c *cramped) describe() string {
	text := fmt.Sprintf("%d bytes free; %+v", need(c.fs().FreeBytes(c.dir))(c.t), c.Stats())
	for _, path := range c.paths("") {
		text += fmt.Sprintf("\n%s %d", filepath.Base(path), c.fileBytes(filepath.Base(path)))
	}
	return text
}

// takeAllSpace writes a file beside the store, as another program would.
func (s *store) takeAllSpace() (path string) {
	path = filepath.Join(filepath.Dir(s.dir), "foreign")
	file := need(s.fs().Create(path))(s.t)
	defer file.Close()
	for piece, size := make([]byte, 64<<10), int64(0); ; size += int64(len(piece)) {
		if _, err := file.WriteAt(piece, size); err != nil {
			wantError(s.t, err, vfs.ErrNoSpace)
			return path
		}
	}
}

var waysToDeleteHalf = map[string]func(c *cramped) (deleted func(i int) bool){
	"Delete": func(c *cramped) func(int) bool {
		const batch = 200
		for start := 0; start < c.rows; start += batch {
			c.update(func(tx drey.Tx) {
				for i := start; i < min(start+batch, c.rows); i++ {
					if i%4 < 2 {
						must(c.t, need(tx.Bucket(halfOf(i)))(c.t).Delete(c.key(i)))
					}
				}
			})
		}
		return func(i int) bool { return i%4 < 2 }
	},
	"DeleteRange": func(c *cramped) func(int) bool {
		middle := drey.Range{Start: numbered(250_000), End: numbered(750_000)}
		for i := range 2 {
			c.update(func(tx drey.Tx) { must(c.t, need(tx.Bucket(halfOf(i)))(c.t).DeleteRange(middle)) })
		}
		return func(i int) bool { return inRange(middle, string(c.key(i))) }
	},
	"DeleteBucket": func(c *cramped) func(int) bool {
		c.update(func(tx drey.Tx) { must(c.t, tx.DeleteBucket("odd")) })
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
			for _, how := range waysToFill[:rounds(len(waysToFill))] {
				t.Run(fmt.Sprintf("%s/%d bytes/%+v", way, size, how), func(t *testing.T) {
					t.Parallel()
					c := smallDisks[disk](t, drey.Options{Memory: how.memory})
					c.valueBytes = size
					if c.fill(how.foreign); how.reopen {
						c.reopen()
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
		must(c.t, c.write(smallDiskBytes/4))
		if !c.stepped {
			// Leave no background work, whose failure would release the reserve
			// while the other program still writes.
			c.reopen()
			must(c.t, c.write(c.rows*c.valueBytes+1))
			c.compact()
		}
		c.takeAllSpace()
	}
	wantError(c.t, c.write(smallDiskBytes), drey.ErrNoSpace)
	wantAtLeast(c.t, "bytes that fitted", c.rows*c.valueBytes, smallDiskBytes/4)
	c.wantContent()
}

func (c *cramped) getOut(deleteHalf func(*cramped) func(int) bool) {
	rows, deleted := c.rows, deleteHalf(c)
	c.deleted = func(i int) bool { return i < rows && deleted(i) }
	full := rows * c.valueBytes
	c.await("the space to come back", func() bool {
		stats := c.Stats()
		return stats.BackgroundError == nil && c.diskBytes()-c.fileBytes(".reserve") < int64(full)*3/4
	})
	// Only a merge that is still under way excuses a refusal.
	eventually(c.t, "writes to resume", func() bool {
		err := c.write(full + full/8)
		must(c.t, unless(!c.stepped && errors.Is(err, drey.ErrNoSpace), err))
		return err == nil
	})
	c.wantContent()
	c.reopen()
	c.wantContent()
}

func TestRefusingAWriteDoesNotHandTheReserveToAnotherProgram(t *testing.T) {
	c := smallDisks["simulated"](t, drey.Options{})
	c.valueBytes = 400
	wantError(t, c.write(smallDiskBytes), drey.ErrNoSpace)
	c.takeAllSpace()
	c.getOut(waysToDeleteHalf["Delete"])
}

// These reach the disk before their commit does.
func TestRefusingALargeValueOrTransactionKeepsTheReserve(t *testing.T) {
	for name, size := range map[string]struct{ rows, valueBytes int }{"value": {1, 256 << 10}, "transaction": {20_000, 400}} {
		t.Run(name, func(t *testing.T) {
			c := smallDisks["simulated"](t, drey.Options{Memory: 8 << 20})
			c.valueBytes = 400
			must(t, c.write(smallDiskBytes/4))
			c.compact()
			c.reopen() // so that the next write makes a reserve with nothing to spare
			must(t, c.write(c.rows*c.valueBytes+1))
			c.takeAllSpace()
			reserved := c.fileBytes(".reserve")
			wantAtLeast(t, "the reserve", reserved, 1)
			for range 20 {
				wantError(t, c.Update(func(tx drey.Tx) (err error) {
					for i := 0; i < size.rows && err == nil; i++ {
						err = tx.Put(numbered(i), noise(i, size.valueBytes))
					}
					return err
				}), drey.ErrNoSpace)
				wantEqual(t, "the reserve", c.fileBytes(".reserve"), reserved)
			}
			c.getOut(waysToDeleteHalf["Delete"])
		})
	}
}

// overstating is a disk that claims more room than it gives, as under a quota.
type overstating struct{ *faulty.Disk }

func (d overstating) FreeBytes(path string) (int64, error) {
	free, err := d.Disk.FreeBytes(path)
	return free + 100<<20, err
}

func TestRefusedWritesDoNotTakeTheSpaceThatADeleteNeeds(t *testing.T) {
	c := &cramped{store: storeOn(t, overstating{diskOf(smallDiskBytes)}, drey.Options{}, manual), valueBytes: 400}
	wantError(t, c.write(smallDiskBytes), drey.ErrNoSpace)
	c.update(func(tx drey.Tx) { must(t, errors.Join(tx.DeleteBucket("even"), tx.DeleteBucket("odd"))) })
	for steps := 0; c.write(c.rows*c.valueBytes+1) != nil; steps++ {
		_, err := c.Step()
		wantAtMost(t, fmt.Sprintf("steps until writes resume, the last with error %v", err), steps, 10)
	}
}

// A closed store has no reserve, so not a byte is left.
func TestStoreOpensAndReadsOnADiskThatFilledWhileItWasClosed(t *testing.T) {
	t.Parallel()
	for disk, open := range smallDisks {
		t.Run(disk, func(t *testing.T) {
			c := open(t, drey.Options{})
			c.valueBytes = 5000
			must(t, errors.Join(c.write(200_000), c.Close()))
			foreign := c.takeAllSpace()
			for range 2 {
				c.reopen()
				wantError(t, c.write(300_000), drey.ErrNoSpace)
				c.wantContent()
			}
			must(t, c.fs().Remove(foreign))
			must(t, c.write(300_000))
			c.wantContent()
		})
	}
}

func TestKilledStoreOpensAndReadsOnAFullDisk(t *testing.T) {
	disk := diskOf(smallDiskBytes)
	c := &cramped{store: storeOn(t, disk, drey.Options{}, manual), stepped: true, valueBytes: 400}
	must(t, c.write(smallDiskBytes/4))
	c.takeAllSpace()
	c.store = storeOn(t, disk.KillImage(), drey.Options{}, manual)
	c.wantContent()
	c.getOut(waysToDeleteHalf["Delete"])
}

func TestReserveFollowsTheStore(t *testing.T) {
	t.Parallel()
	disk := diskOf(100 << 20)
	c := &cramped{store: storeOn(t, disk, drey.Options{Memory: 8 << 20}, manual), valueBytes: 10_000}
	reserve := func() int64 {
		c.settle()
		wantEqual(t, "bytes by Stats", c.Stats().DiskBytes, c.diskBytes())
		return c.fileBytes(".reserve")
	}
	for _, stored := range []int{100_000, 2 << 20, 8 << 20} {
		before := reserve()
		must(t, c.write(stored))
		wantAtLeast(t, "the reserve", reserve(), max(before+1, int64(stored/4)))
	}
	large := reserve()
	c.update(func(tx drey.Tx) { must(t, errors.Join(tx.DeleteBucket("even"), tx.DeleteBucket("odd"))) })
	wantAtMost(t, "the reserve of an emptied store", reserve(), large/4)
	wantAtLeast(t, "the reserve of an emptied store", reserve(), 1)

	disk.SetCapacity(2 << 30)
	wantEqual(t, "the reserve on a roomy disk", reserve(), 0)
	disk.SetCapacity(100 << 20)
	c.reopen()
	put(t, c, "a=1")
	wantEqual(t, "reserves", len(c.paths(".reserve")), 1)
	must(t, c.Close())
	wantEqual(t, "reserves of a closed store", len(c.paths(".reserve")), 0)
}
