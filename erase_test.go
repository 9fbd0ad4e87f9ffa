package drey_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
)

// makeChildren gives the parents count children each, by turns and in no order of
// names. Some have many keys, a sequence or a child of their own.
func makeChildren(t *testing.T, s *storetest.Store, count int, parents ...string) {
	s.MustUpdate(func(tx drey.Tx) {
		for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
			for _, parent := range parents {
				child := storetest.CreatePath(t, tx, fmt.Sprint(parent, "/", i))
				storetest.Put(t, child, "k=v")
				if i%3 == 1 {
					storetest.Put(t, storetest.Need(child.CreateBucket("inner"))(t), "k=v")
					storetest.Need(child.NextSequence())(t)
				}
				if i%100 == 2 {
					storetest.PutNumbered(t, child, 60, 1)
				}
			}
		}
	})
	s.MustCompact()
}

func deleteDoomed(tx drey.Tx) error { return tx.Root().DeleteBucket("doomed") }

func smallBatches(c *engine.Config) { c.BatchBytes = 16 << 10 }

func TestBucketsMadeTogetherAreDeletedTogether(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	makeChildren(t, s, 3000, "doomed")
	before := s.Stats().BytesWritten
	storetest.Must(t, s.Update(deleteDoomed))
	storetest.WantAtMost(t, "bytes written", s.Stats().BytesWritten-before, 8<<10)
	s.MustCompact()
	storetest.WantAtMost(t, "bytes left", s.FileBytes(".table"), 16<<10)
}

func TestScatteredBucketsLeaveNothingAndSpareTheOthers(t *testing.T) {
	const count = 2500
	for _, mode := range []drey.Mode{drey.Write, drey.Optimistic} {
		s := storetest.InMemory(t, drey.Options{}, storetest.Manual, smallBatches)
		makeChildren(t, s, count, "doomed", "kept")
		tx := s.MustBegin(mode)
		storetest.Must(t, deleteDoomed(tx))
		storetest.Must(t, tx.Commit())
		if mode == drey.Write {
			storetest.WantAtMost(t, "the manifest", s.FileBytes(manifest.Name), 4<<10)
		}
		s.MustUpdate(func(tx drey.Tx) {
			storetest.WantEqual(t, "children", len(storetest.ChildNames(storetest.CreatePath(t, tx, "kept"))), count)
			for i := 1; i < count; i += 3 {
				child := storetest.CreatePath(t, tx, fmt.Sprint("kept/", i))
				storetest.WantValue(t, child, "k", "v")
				storetest.WantValue(t, storetest.Need(child.Bucket("inner"))(t), "k", "v")
				storetest.WantEqual(t, "sequence", storetest.Need(child.NextSequence())(t), 2)
			}
			storetest.Must(t, tx.Root().DeleteBucket("kept"))
		})
		s.MustCompact()
		storetest.WantAtMost(t, "bytes left", s.FileBytes(".table"), 13<<10)
	}
}

func TestAWatcherOfAScatteredBucketSeesOnlyItsDeletion(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual, smallBatches)
	makeChildren(t, s, 100, "doomed", "kept")
	w := storetest.Need(s.Watch(storetest.All, "doomed", "7"))(t)
	defer w.Close()
	storetest.Must(t, s.Update(deleteDoomed))
	storetest.WantEqual(t, "the first change", storetest.Need(w.Next(t.Context()))(t).Kind, drey.BucketDeleted)
}

func TestAnOptimisticDeleteConflictsOnlyOverItsOwnBuckets(t *testing.T) {
	for path, want := range map[string]error{"kept/5/new": nil, "doomed/5/new": drey.ErrConflict} {
		s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
		makeChildren(t, s, 20, "doomed", "kept")
		tx := s.MustBegin(drey.Optimistic)
		storetest.Must(t, deleteDoomed(tx))
		s.MustUpdate(func(tx drey.Tx) { storetest.CreatePath(t, tx, path) })
		storetest.WantError(t, tx.Commit(), want)
	}
}

func TestAnAlteredKeyOfAScatteredBucketReachesNoFile(t *testing.T) {
	t.Setenv("DREY_CHECK_BYTES", "0")
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual, smallBatches)
	makeChildren(t, s, 100, "doomed", "kept")
	s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, storetest.CreatePath(t, tx, "doomed/7"), "lent-intact=v") })
	s.MustUpdate(func(tx drey.Tx) {
		for key := range storetest.CreatePath(t, tx, "doomed/7").Keys(drey.Prefix([]byte("lent"))) {
			copy(key, "lent-spoilt")
		}
	})
	storetest.Must(t, s.Update(deleteDoomed))
	storetest.WantEqual(t, "whether a file has the altered key", s.FilesContain("spoilt"), false)
	s.MustCompact()
	storetest.WantEqual(t, "whether a file has the deleted key", s.FilesContain("intact"), false)
}
