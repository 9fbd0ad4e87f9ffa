package records

import (
	"errors"
	"fmt"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// The power is cut, and the process killed, all through a build that has a writer beside it.
func TestBuildResumesAfterACrash(t *testing.T) {
	const count = 30
	disk, shop := faulty.New(faulty.Options{Seed: 1}), newShop()
	s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny)
	fill(s, items(), count)

	type crash struct {
		image *faulty.Disk
		// acknowledged is how many of the writer's commits had returned.
		acknowledged int
	}
	var crashes []crash
	acknowledged := 0
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Write || op.Kind == faulty.Sync || op.Kind == faulty.Rename {
			image := disk.CrashImage(uint64(op.Step % 4))
			if op.Step%5 == 0 {
				image = disk.KillImage()
			}
			crashes = append(crashes, crash{image, acknowledged})
		}
		return nil
	})
	b := builder[item]{table: shop.table, stepRows: 15}
	must(t, s.Update(b.begin))
	for !b.finished {
		must(t, s.Optimistic(b.step))
		// The writer alternates between records that the build has and has not reached.
		write(s, func(root drey.Bucket) {
			changed := numbered(int64(1 + acknowledged%2*(count-1)))
			changed.Name, changed.Tags = fmt.Sprint("renamed", acknowledged), []string{"all", "changed"}
			must(t, errors.Join(shop.Put(root, changed), storetest.ErrorOf(shop.Insert(root, item{Tags: []string{"all"}}))))
		})
		acknowledged++
	}
	disk.SetHook(nil)

	resumed := 0
	for _, c := range crashes {
		again, shop := storetest.On(t, c.image, drey.Options{}, enginetest.Tiny), newShop()
		var midway bool
		again.MustView(func(tx drey.Tx) {
			next, _ := bucketAt(t, tx.Root(), "items", indexBucket).Get(buildNextKey)
			midway = len(next) > 0
			// An index is whole or cannot be read.
			if err := shop.Verify(t.Context(), tx.Root()); err != nil {
				wantError(t, err, ErrNotBuilt)
				wantError(t, storetest.ErrorOf(shop.tag.First(tx.Root())), ErrNotBuilt)
			}
		})
		must(t, shop.Build(t.Context(), again.DB))
		verify(t, again, shop.Table)
		again.MustView(func(tx drey.Tx) {
			storetest.WantAtLeast(t, "records", len(collect(t, shop.tag.Equal("all"), tx.Root())), count+c.acknowledged)
		})
		if midway {
			resumed++
		}
	}
	storetest.WantAtLeast(t, "crashes in the middle of the build", resumed, 20)
}

func TestAFinishedBuildIsDurable(t *testing.T) {
	disk, shop := faulty.New(faulty.Options{}), newShop()
	s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny)
	fill(s, items(), 20)
	b := builder[item]{table: shop.table, stepRows: 15}
	must(t, b.run(t.Context(), s.DB))
	verify(t, storetest.On(t, disk.CrashImage(0), drey.Options{}, enginetest.Tiny), shop.Table)
}
