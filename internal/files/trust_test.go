package files_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func openDir(t *testing.T) (*files.Dir, *faulty.Disk) {
	disk := faulty.New(faulty.Options{})
	dir, err := files.OpenDir(disk, "/", files.Limits{Mappings: 1, MappedBytes: 100, Descriptors: 1, CacheBytes: 1 << 20})
	parttest.Must(t, err)
	t.Cleanup(dir.Close)
	return dir, disk
}

func TestAVerifiedUnitIsTrustedForAWhileButUnderAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, mapped := range []bool{false, true} {
			dir, _ := openDir(t)
			out, err := dir.Create(files.Table)
			parttest.Must(t, err)
			parttest.Must(t, out.Write([]byte("unit")))
			out.Close()
			r := dir.NewReader(out.Ref, files.Table)
			t.Cleanup(r.Close)
			trust, trusted := func() { r.Cache(40, []byte("unit"), true) }, func() bool { return r.Cached(40) != nil }
			if mapped {
				parttest.Must(t, r.Map(4, 41))
				trust, trusted = func() { r.Verified.Add(40) }, func() bool { return r.Verified.Has(40) }
			}
			for range 3 {
				trust()
				time.Sleep(time.Second)
				parttest.Equal(t, "trusted after a second", trusted(), true)
				time.Sleep(58 * time.Second)
				parttest.Equal(t, "trusted after 59 seconds", trusted(), false)
			}
		}
	})
}

func TestABitmapHoldsNothingBeyondItsSize(t *testing.T) {
	b := make(files.Bitmap, 2)
	for _, n := range []int{-1, 31, 32, 64} {
		b.Add(n)
	}
	for n := -2; n < 70; n++ {
		parttest.Equal(t, fmt.Sprint("has ", n), b.Has(n), n == 31 || n == 32)
	}
}
