package damage

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// readAllOrFail reads what PutNumbered wrote, in every way. It fails the test on
// wrong data, and returns any error.
func readAllOrFail(t *testing.T, db *drey.DB, count, size int) error {
	gets := db.View(func(tx drey.Tx) error {
		for i := 0; i < count && tx.Err() == nil; i++ {
			if value, _ := tx.Get(storetest.Numbered(i)); tx.Err() == nil && !bytes.Equal(value, storetest.Noise(i, size)) {
				t.Fatalf("key %d has %.20x", i, value)
			}
		}
		return nil
	})
	return errors.Join(gets, db.View(func(tx drey.Tx) error {
		for i := 0; i < count && tx.Err() == nil; i++ {
			c := tx.Cursor(storetest.All)
			if c.Seek(storetest.Numbered(i)); !bytes.Equal(c.Value(), storetest.Noise(i, size)) && tx.Err() == nil {
				t.Fatalf("seeking key %d gave %q = %.20x", i, c.Key(), c.Value())
			}
		}
		return nil
	}))
}

// zeroBehindMappings zeroes part of a file that may be mapped, as a bad sector does
// once its page has been evicted. It returns a function that mends it.
func zeroBehindMappings(t *testing.T, disk *faulty.Disk, path string, offset, size int) (mend func()) {
	whole := storetest.Need(disk.ReadFile(path))(t)
	spoiled := bytes.Clone(whole)
	clear(spoiled[offset:min(offset+size, len(spoiled))])
	storetest.Must(t, disk.WriteFile(path, spoiled))
	return func() { storetest.Must(t, disk.WriteFile(path, whole)) }
}

func TestDamageToWhatWasVerifiedIsFoundWithinAMinute(t *testing.T) {
	const count, pageBytes = 100, 4096
	for suffix, size := range map[string]int{".table": 200, ".values": 5000} {
		synctest.Test(t, func(t *testing.T) {
			disk := faulty.New(faulty.Options{})
			s := storetest.On(t, disk, drey.Options{}, storetest.LiveMappings(disk))
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, size) })
			s.Options.ReadOnly = true // which has no background goroutine to rely on
			s.Reopen()
			path := s.Paths(suffix)[0]
			// The table's footer, on a page of its own, is read once and kept.
			for offset, pages := 0, 0; offset+pageBytes <= len(s.ReadFile(path)) && pages < 10; offset, pages = offset+pageBytes, pages+1 {
				storetest.Must(t, readAllOrFail(t, s.DB, count, size))
				mend := zeroBehindMappings(t, disk, path, offset, pageBytes)
				time.Sleep(time.Minute)
				storetest.WantError(t, readAllOrFail(t, s.DB, count, size), drey.ErrCorrupt)
				mend()
			}
		})
	}
}

// A merge that begins inside a table finds its place through the index.
func TestMergeTrustsNothingThatWasVerifiedBefore(t *testing.T) {
	const count, size, stride = 60, 30, 64
	for offset := 0; offset < 4096; offset += stride {
		disk := faulty.New(faulty.Options{})
		tune := func(c *engine.Config) {
			storetest.Manual(c)
			c.FS, c.Table.BlockBytes, c.StepBytes, c.Table.TableBytes = disk, 128, 256, 256
		}
		s := storetest.On(t, disk, drey.Options{}, tune, func(c *engine.Config) { c.Table.TableBytes = 1 << 20 })
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, size) })
		s.Tunings = []storetest.Tuning{tune}
		s.Reopen()
		path := s.Paths(".table")[0]
		storetest.Must(t, readAllOrFail(t, s.DB, count, size))
		storetest.Must(t, s.Put(storetest.Numbered(1), storetest.Noise(1, size)))
		mend := zeroBehindMappings(t, disk, path, offset, stride)
		if err := s.Compact(t.Context()); err != nil {
			storetest.WantError(t, err, drey.ErrCorrupt)
			mend()
		}
		s.Reopen()
		s.WantNumbered(count, size)
	}
}
