package model

import (
	"errors"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

func TestWriteSkewIsRefused(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "alice=on bob=on")
	alice, bob := s.MustBegin(drey.Optimistic), s.MustBegin(drey.Optimistic)
	storetest.WantValue(t, alice, "bob", "on")
	storetest.WantValue(t, bob, "alice", "on")
	storetest.Put(t, alice, "alice=off")
	storetest.Put(t, bob, "bob=off")
	storetest.Must(t, alice.Commit())
	storetest.WantError(t, bob.Commit(), drey.ErrConflict)
	s.WantRows("alice=off bob=on")
	storetest.WantEqual(t, "conflicts", s.Stats().Conflicts, 1)
}

func TestPhantomIsRefused(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a1=10 a2=20 b1=100 b2=200")
	first, second := s.MustBegin(drey.Optimistic), s.MustBegin(drey.Optimistic)
	storetest.WantRows(t, first.Scan(drey.Prefix([]byte("a"))), "a1=10 a2=20")
	storetest.WantRows(t, second.Scan(drey.Prefix([]byte("b"))), "b1=100 b2=200")
	storetest.Put(t, first, "b3=30")
	storetest.Put(t, second, "a3=300")
	storetest.Must(t, first.Commit())
	storetest.WantError(t, second.Commit(), drey.ErrConflict)
	storetest.WantMissing(t, s, "a3")
}

// Each case has an optimistic transaction do one thing, and Update another
// before it commits. The notation is that of parseOperation.
func TestWhatConflicts(t *testing.T) {
	for _, c := range []struct {
		mine, theirs string
		conflict     bool
	}{
		{"get . b", "put . b", true},
		{"get . b", "delete . b", true},
		{"get . c", "put . c", true},
		{"has . c", "put . c", true},
		{"get . b", "put . b\x00", false},
		{"get . b", "put x b", false},
		{"put . b", "put . b", false},
		{"get . d", "range . c e", true},
		{"get . d", "range . b d", false},
		{"get . d", "clear .", true},
		{"get x b", "clear .", false},
		{"scan . c d", "put . c", true},
		{"scan . c e", "put . e", false},
		{"scan . c e", "range . a z", true},
		{"count . c e", "put . c", true},
		{"count . c e", "delete . d", true},
		{"count . c e", "range . a z", true},
		{"count . g z", "put . h", true},
		{"count . c e", "put . e", false},
		{"count . c e", "put x c", false},
		{"count . e c", "put . d", false},
		{"count x", "put x k", true},
		{"estimate . c e", "put . c", false},
		{"first . a z", "put . a", true},
		{"first . a z", "delete . b", true},
		{"first . a z", "put . c", false},
		{"last . a z", "put . g", true},
		{"last . a z", "delete . f", true},
		{"last . a z", "put . e", false},
		{"range . a z", "put . c", false},
		{"put x k", "drop . x", true},
		{"put x/y k", "drop . x", true},
		{"put x k", "drop x y", false},
		{"put x/y k", "move x y .", true},
		{"drop . x", "create x/y z", true},
		{"create . n", "create . n", true},
		{"create . n", "create . m", false},
		{"create . x", "create . x", false},
		{"list .", "create . n", true},
		{"move . x w", "move . w x", true},
		{"next x", "next x", true},
		{"next x", "next w", false},
	} {
		t.Run(c.mine+" against "+c.theirs, func(t *testing.T) {
			for _, spilled := range []bool{false, true} {
				s := storetest.Tiny(t, drey.Options{})
				s.MustUpdate(func(tx drey.Tx) {
					storetest.Put(t, tx, "b=1 d=2 f=3")
					storetest.CreatePath(t, tx, "x/y")
					storetest.CreatePath(t, tx, "w")
				})
				mine := s.MustBegin(drey.Optimistic)
				parseOperation(c.mine).onStore(t, mine)
				if storetest.Put(t, mine, "mine=1"); spilled {
					s.Spill(mine)
				}
				s.MustUpdate(func(tx drey.Tx) { parseOperation(c.theirs).onStore(t, tx) })
				s.MustCompact()
				storetest.WantError(t, mine.Commit(), storetest.Unless(!c.conflict, drey.ErrConflict))
				storetest.WantError(t, storetest.ErrorOf(s.Get([]byte("mine"))), storetest.Unless(!c.conflict, drey.ErrNotFound))
			}
		})
	}
}

func TestSpilledCommitConflictsWithWhatItChanged(t *testing.T) {
	for _, theirs := range []string{"put . b", "delete . b", "range . a c"} {
		s := storetest.Tiny(t, drey.Options{})
		storetest.Put(t, s, "b=1")
		mine := s.MustBegin(drey.Optimistic)
		storetest.WantValue(t, mine, "b", "1")
		storetest.Put(t, mine, "mine=1")
		s.MustUpdate(func(tx drey.Tx) { parseOperation(theirs).onStore(t, tx); s.Spill(tx) })
		storetest.WantError(t, mine.Commit(), drey.ErrConflict)
	}
}

func smallReadSets(c *engine.Config) { c.ConflictBytes = 512 }

func TestWidenedReadSetMissesNoConflict(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, smallReadSets)
	for changed := range 100 {
		mine := s.MustBegin(drey.Optimistic)
		for i := range 100 {
			storetest.Need(mine.Has(storetest.Numbered(i * 37 % 100)))(t)
		}
		storetest.Put(t, mine, "mine=1")
		storetest.Must(t, s.Put(storetest.Numbered(changed), nil))
		storetest.WantError(t, mine.Commit(), drey.ErrConflict)
	}
}

func TestLongHistoryMissesNoConflict(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, smallReadSets)
	var readers []drey.Tx
	for i := range 201 {
		tx := s.MustBegin(drey.Optimistic)
		storetest.Need(tx.Has(storetest.Numbered(i)))(t)
		storetest.Put(t, tx, "mine=1")
		readers = append(readers, tx)
	}
	storetest.PutNumbered(t, s, 200, 1)
	for i, tx := range readers {
		storetest.WantError(t, tx.Commit(), storetest.Unless(i == 200, drey.ErrConflict))
	}
}

func TestOptimisticRunsAgainAfterAConflict(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	calls := 0
	storetest.Must(t, s.Optimistic(func(tx drey.Tx) error {
		err := storetest.Increment([]byte("n"))(tx)
		if calls++; calls == 1 {
			storetest.Put(t, s, "n=10")
		}
		return err
	}))
	storetest.WantEqual(t, "calls", calls, 2)
	s.WantRows("n=11")
}

func TestContendedCounterLosesNoIncrement(t *testing.T) {
	s := storetest.Busy(t, drey.Options{})
	storetest.Together(t, 8, func(worker int) (err error) {
		for range 100 {
			err = errors.Join(err, s.WriterFor(worker)(storetest.Increment([]byte("n"))))
		}
		return err
	})
	s.WantRows("n=800")
}

func TestDisjointKeysNeverConflict(t *testing.T) {
	s := storetest.Busy(t, drey.Options{})
	storetest.Together(t, 16, func(worker int) (err error) {
		for range 60 {
			err = errors.Join(err, s.Optimistic(storetest.Increment(storetest.Numbered(worker))))
		}
		return err
	})
	storetest.WantEqual(t, "conflicts", s.Stats().Conflicts, 0)
	for worker := range 16 {
		storetest.WantValue(t, s, string(storetest.Numbered(worker)), "60")
	}
}

func TestBucketsCreatedSideBySideStayApart(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	first, second := s.MustBegin(drey.Optimistic), s.MustBegin(drey.Optimistic)
	storetest.Put(t, storetest.CreatePath(t, first, "a"), "in=a")
	storetest.Put(t, storetest.CreatePath(t, second, "b"), "in=b")
	storetest.Must(t, errors.Join(second.Commit(), first.Commit()))
	s.Reopen()
	s.MustUpdate(func(tx drey.Tx) {
		storetest.WantRows(t, storetest.CreatePath(t, tx, "c").Scan(storetest.All), "")
		storetest.WantRows(t, storetest.CreatePath(t, tx, "a").Scan(storetest.All), "in=a")
		storetest.WantRows(t, storetest.CreatePath(t, tx, "b").Scan(storetest.All), "in=b")
	})
}
