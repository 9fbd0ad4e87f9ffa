package history

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// commitWays has every way in which a commit is made. Each leaves the key "a".
var commitWays = map[string]func(*storetest.Store){
	"logged": func(s *storetest.Store) { storetest.Put(s.T, s, "a=1") },
	"carried": func(s *storetest.Store) {
		s.Reopen()
		storetest.Put(s.T, s, "a=2")
	},
	"spilled": func(s *storetest.Store) {
		s.MustUpdate(func(tx drey.Tx) { storetest.Put(s.T, tx, "a=3"); s.Spill(tx) })
	},
	"with a value file": func(s *storetest.Store) { storetest.Must(s.T, s.Put([]byte("a"), storetest.Noise(1, 2000))) },
	"unsynced": func(s *storetest.Store) {
		s.MustUpdate(func(tx drey.Tx) { storetest.Put(s.T, tx, "a=4"); tx.SkipSync() })
	},
	"optimistic": func(s *storetest.Store) {
		storetest.Must(s.T, s.Optimistic(func(tx drey.Tx) error { return tx.Put([]byte("a"), []byte("5")) }))
	},
	"optimistic and spilled": func(s *storetest.Store) {
		storetest.Must(s.T, s.Optimistic(func(tx drey.Tx) error {
			storetest.Must(s.T, tx.Put([]byte("a"), storetest.Noise(2, 2000)))
			s.Spill(tx)
			return nil
		}))
	},
}

func TestEveryWayToCommitTakesAVersionThatLasts(t *testing.T) {
	for name, commit := range commitWays {
		t.Run(name, func(t *testing.T) {
			s := storetest.Tiny(t, drey.Options{})
			storetest.WantEqual(t, "a new store's version", storetest.VersionOf(t, s.DB), 0)
			for want := uint64(1); want <= 3; want++ {
				before := s.MustBegin(drey.Read)
				storetest.WantEqual(t, "the version before", before.Version(), want-1)
				before.Rollback()
				storetest.WantEqual(t, "an ended transaction's version", before.Version(), 0)
				commit(s)
				storetest.WantEqual(t, "the version after", storetest.VersionOf(t, s.DB), want)
			}
			storetest.Must(t, s.Backup(t.Context(), "/backup"))
			s.MustCompact()
			s.Reopen()
			storetest.WantEqual(t, "the version after reopening", storetest.VersionOf(t, s.DB), 3)
			storetest.Must(t, s.Close())
			s.Dir = "/backup"
			s.Open()
			storetest.WantEqual(t, "the backup's version", storetest.VersionOf(t, s.DB), 3)
		})
	}
}

func TestOnlyACommitThatWritesTakesAVersion(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		for i := range 40 {
			storetest.Must(t, tx.Delete(storetest.Numbered(i)))
		}
	})
	old := s.MustBegin(drey.Read)
	commits := s.Stats().Commits
	s.MustUpdate(func(tx drey.Tx) { storetest.CountKeys(tx.Root()) })
	storetest.WantEqual(t, "commits of a prune", s.Stats().Commits-commits, 1)
	s.MustUpdate(func(drey.Tx) {})
	storetest.WantError(t, s.Update(func(tx drey.Tx) error {
		storetest.Put(t, tx, "a=1")
		storetest.WantEqual(t, "a writer's version", tx.Version(), 1)
		return storetest.ErrGiveUp
	}), storetest.ErrGiveUp)
	storetest.WantEqual(t, "the version", storetest.VersionOf(t, s.DB), 1)
	storetest.Put(t, s, "a=1")
	storetest.WantEqual(t, "an old snapshot's version", old.Version(), 1)
}

func TestAStoreOfFormat1GoesOnFromAVersionOfItsOwn(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		options := v.Options()
		options.ReadOnly = true
		s := storetest.In(t, v.Unpack(t), options, enginetest.Tiny)
		first := storetest.VersionOf(t, s.DB)
		storetest.WantAtLeast(t, "the version of a store with data", int(first), 1)
		s.Options.ReadOnly = false
		s.Reopen()
		storetest.WantEqual(t, "the version after recovery", storetest.VersionOf(t, s.DB), first)
		storetest.Put(t, s, "a=1")
		s.Reopen()
		storetest.WantEqual(t, "the version after a commit", storetest.VersionOf(t, s.DB), first+1)
	}, enginetest.Closed, enginetest.Killed)
}
