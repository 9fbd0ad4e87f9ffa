package drey_test

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestCommitIsInvisibleUntilDurable(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=old")
	waiting, release := s.HoldSyncs()
	done := s.PutInBackground("a", "new")
	storetest.Receive(t, waiting)
	storetest.WantBlocked(t, "the commit", done)
	storetest.WantValue(t, s, "a", "old")
	release()
	storetest.Must(t, storetest.Receive(t, done))
	storetest.WantValue(t, s, "a", "new")
}

func TestWriterThatSawAnUnsyncedCommitWaitsForIt(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=old")
	waiting, release := s.HoldSyncs()
	first := s.PutInBackground("a", "new")
	storetest.Receive(t, waiting)
	second := storetest.InBackground(func() error {
		return s.Update(func(tx drey.Tx) error { return storetest.ErrorOf(tx.Get([]byte("a"))) })
	})
	storetest.WantBlocked(t, "an Update that only read", second)
	release()
	storetest.Must(t, errors.Join(storetest.Receive(t, first), storetest.Receive(t, second)))
}

func TestFailedSyncSaysThatTheCommitIsUncertain(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	s.Disk.SyncError.Store(&storetest.ErrGiveUp)
	err := s.Put([]byte("b"), []byte("2"))
	storetest.WantError(t, err, storetest.ErrGiveUp)
	storetest.WantMention(t, err, "may or may not")
	s.Disk.SyncError.Store(nil)

	s.WantRows("a=1")
	storetest.WantError(t, s.Put([]byte("c"), []byte("3")), storetest.ErrGiveUp)
	storetest.WantError(t, s.Stats().BackgroundError, storetest.ErrGiveUp)
	_ = s.Close() // may repeat the failure
	s.Open()
	storetest.WantValue(t, s, "a", "1")
	storetest.WantMissing(t, s, "c")
}

func TestFullDiskRefusesACommitAndRecovers(t *testing.T) {
	for _, count := range []int{1, 300} {
		s := storetest.Tiny(t, drey.Options{})
		storetest.Put(t, s, "a=1")
		write := func(tx drey.Tx) (err error) {
			for i := 0; i < count && err == nil; i++ {
				err = tx.Put(storetest.Numbered(i), storetest.Noise(i, i))
			}
			return err
		}
		s.Reopen() // gives up the room that the log has in hand
		s.Disk.Full.Store(true)
		storetest.WantError(t, s.Update(write), drey.ErrNoSpace)
		s.WantRows("a=1")
		s.Disk.Full.Store(false)
		storetest.Put(t, s, "b=2")
		s.Reopen()
		s.WantRows("a=1 b=2")
	}
}

func TestSnapshotIgnoresLaterCommits(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1 b=2")
	old := s.MustBegin(drey.Read)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, tx.Clear())
		storetest.Put(t, tx, "c=3")
		storetest.Need(tx.CreateBucket("new"))(t)
		storetest.Need(tx.NextSequence())(t)
	})
	s.MustCompact()
	storetest.WantRows(t, old.Scan(storetest.All), "a=1 b=2")
	storetest.WantRows(t, old.Backward(storetest.All), "b=2 a=1")
	storetest.WantMissing(t, old, "c")
	storetest.WantError(t, storetest.ErrorOf(old.Bucket("new")), drey.ErrBucketNotFound)
	storetest.WantEqual(t, "sequence", storetest.Need(old.Sequence())(t), 0)
}

func TestReaderDoesNotWaitForAWriter(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	writer := s.MustBegin(drey.Write)
	storetest.Put(t, writer, "a=2")
	s.Spill(writer)
	s.WantRows("a=1")
}

func TestSecondWriterWaitsForTheFirst(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	first := s.MustBegin(drey.Write)
	second := s.PutInBackground("a", "second")
	storetest.WantBlocked(t, "the second writer", second)
	storetest.Put(t, first, "a=first")
	storetest.Must(t, first.Commit())
	storetest.Must(t, storetest.Receive(t, second))
	s.WantRows("a=second")
}

func TestTransactionMayBeFarLargerThanMemory(t *testing.T) {
	for _, size := range []int{20, 300} {
		s := storetest.Tiny(t, drey.Options{})
		s.MustUpdate(func(tx drey.Tx) {
			storetest.PutNumbered(t, tx, 3000, size)
			storetest.WantNumbered(t, tx.Root(), 3000, size)
			s.WantRows("")
		})
		s.Reopen()
		s.WantNumbered(3000, size)
	}
}

func TestLargeRollbackLeavesNothing(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	err := s.Update(func(tx drey.Tx) error {
		storetest.PutNumbered(t, tx, 1000, 300)
		storetest.WantAtLeast(t, "tables", len(s.Paths(".table")), 1)
		return storetest.ErrGiveUp
	})
	storetest.WantEqual(t, "error", err, storetest.ErrGiveUp)
	s.Settle()
	s.WantRows("")
	storetest.WantEqual(t, "tables", len(s.Paths(".table")), 0)
	storetest.WantAtMost(t, "value files", len(s.Paths(".values")), 1) // the one being written
	s.Reopen()
	storetest.WantEqual(t, "files", len(s.Paths("")), 1)
}

func TestArgumentsAreCopied(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		key, small, large := []byte("a"), []byte("1"), storetest.Noise(1, 1000)
		storetest.Must(t, tx.Put(key, small))
		key[0] = 'z'
		storetest.Must(t, tx.Put(key, large))
		storetest.Put(t, tx, "b=2 c=3 d=4")
		deleted, scanned := storetest.Between("c", "d"), storetest.Between("a", "y")
		storetest.Must(t, tx.DeleteRange(deleted))
		scan, cursor := tx.Scan(scanned), tx.Cursor(scanned)
		for _, buffer := range [][]byte{key, small, large, deleted.Start, deleted.End, scanned.Start, scanned.End} {
			clear(buffer)
		}
		storetest.WantRows(t, scan, "a=1 b=2 d=4")
		storetest.WantMoves(t, cursor, "Last:d First:a")
	})
	storetest.WantValue(t, s, "z", string(storetest.Noise(1, 1000)))
}

func TestLentBytesLastUntilTheTransactionEnds(t *testing.T) {
	large := strings.Repeat("v", 150)
	storetest.InEveryLayer(t, storetest.WithRows("a=1 b="+large+" c=3"), func(t *testing.T, tx drey.Tx) {
		lent := [][]byte{storetest.Need(tx.Get([]byte("a")))(t), storetest.Need(tx.Get([]byte("b")))(t)}
		for key, value := range tx.Scan(storetest.All) {
			lent = append(lent, key, value)
		}
		for c := tx.Cursor(storetest.All); c.Prev(); {
			lent = append(lent, c.Key(), c.Value())
		}
		storetest.Put(t, tx, "a=x b=x c=x")
		storetest.PutNumbered(t, tx, 1000, 120) // spills, and merges what it spilled
		storetest.Must(t, tx.Clear())
		for _, data := range lent {
			storetest.WantEqual(t, "capacity", cap(data), len(data))
		}
		storetest.WantEqual(t, "lent bytes", strings.ReplaceAll(string(bytes.Join(lent, []byte(" "))), large, "L"), "1 L a 1 b L c 3 c 3 b L a 1")
	})
}

func TestDBGetReturnsACopy(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1 b=2")
	clear(storetest.Need(s.Get([]byte("a")))(t))
	storetest.Must(t, s.Delete([]byte("b")))
	s.WantRows("a=1")
}

func TestEndedHandlesNeverTouchTheNextTransaction(t *testing.T) {
	for _, mode := range []drey.Mode{drey.Read, drey.Write, drey.Optimistic} {
		s := storetest.Tiny(t, drey.Options{})
		storetest.Put(t, s, "a=1 b=2 c=3 d=4")
		s.MustCompact()
		old := s.MustBegin(mode)
		cursor, scan := old.Cursor(storetest.All), old.Scan(storetest.All)
		storetest.WantMoves(t, cursor, "Next:a Next:b")
		storetest.Must(t, old.Commit())

		next := s.MustBegin(drey.Write)
		storetest.Put(t, next, "e=5")
		wantEnded(t, old)
		storetest.WantEqual(t, "a stale cursor has a row", cursor.Key() != nil || cursor.Value() != nil, false)
		storetest.WantMoves(t, cursor, "Next: Prev: First: Last: Seek(a):")
		storetest.WantRows(t, scan, "")
		storetest.WantError(t, next.MoveBucket("x", old.Root()), drey.ErrTxDone)
		storetest.Must(t, next.Commit())
		s.WantRows("a=1 b=2 c=3 d=4 e=5")
	}
}

func TestZeroHandlesCountAsEnded(t *testing.T) {
	wantEnded(t, drey.Tx{})
	storetest.WantError(t, drey.Bucket{}.Put([]byte("a"), nil), drey.ErrTxDone)
	storetest.WantMoves(t, new(drey.Cursor), "Next: Prev: First: Last: Seek(a):")
}

func wantEnded(t *testing.T, tx drey.Tx) {
	t.Helper()
	tx.Rollback()
	storetest.WantAllErrors(t, slices.Concat(storetest.ReadErrors(tx.Root()), storetest.WriteErrors(tx.Root()), []error{tx.Commit(), tx.Err()}), drey.ErrTxDone)
	storetest.WantNothingToIterate(t, tx.Root())
}

func TestReadTransactionRefusesWrites(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	s.MustView(func(tx drey.Tx) { storetest.WantAllErrors(t, storetest.WriteErrors(tx.Root()), drey.ErrReadOnly) })
	s.WantRows("a=1")
}

func TestBeginRefusesAnUnknownMode(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.WantMention(t, storetest.ErrorOf(s.Begin(-1)), "mode -1")
	storetest.WantMention(t, storetest.ErrorOf(s.Begin(256)), "mode 256")
}

// forEachRunner runs a scenario with each way to run a function as a transaction.
func forEachRunner(t *testing.T, scenario func(t *testing.T, s *storetest.Store, run func(func(drey.Tx) error) error)) {
	for name, run := range map[string]func(*drey.DB, func(drey.Tx) error) error{
		"View": (*drey.DB).View, "Update": (*drey.DB).Update, "Optimistic": (*drey.DB).Optimistic,
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.Tiny(t, drey.Options{})
			scenario(t, s, func(fn func(drey.Tx) error) error {
				return run(s.DB, func(tx drey.Tx) error {
					_ = tx.Put([]byte("a"), []byte("1")) // View refuses it
					return fn(tx)
				})
			})
			// Every scenario rolls back, and must leave the store usable.
			storetest.WantEqual(t, "open transactions", s.Stats().OpenTransactions, 0)
			storetest.Put(t, s, "b=2")
			s.WantRows("b=2")
		})
	}
}

func TestCommitInsideAFunctionIsAnError(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		storetest.WantMention(t, run(drey.Tx.Commit), "Commit", "return nil")
	})
}

func TestRollbackInsideAFunctionGivesErrTxDone(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		storetest.WantError(t, run(func(tx drey.Tx) error { tx.Rollback(); return nil }), drey.ErrTxDone)
	})
}

func TestFunctionsErrorComesBackUnchanged(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		calls := 0
		storetest.WantEqual(t, "error", run(func(drey.Tx) error { calls++; return drey.ErrConflict }), drey.ErrConflict)
		storetest.WantEqual(t, "calls", calls, 1)
	})
}

func TestPanicRollsBackAndCarriesOn(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		storetest.WantEqual(t, "panic", storetest.PanicOf(func() { _ = run(func(drey.Tx) error { panic(storetest.ErrGiveUp) }) }), storetest.ErrGiveUp)
	})
}

func TestNilDereferenceIsNotMistakenForDamage(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		var missing *error
		storetest.WantMention(t, storetest.PanicOf(func() { _ = run(func(drey.Tx) error { return *missing }) }), "nil pointer")
	})
}

func TestGoexitRollsBack(t *testing.T) {
	forEachRunner(t, func(t *testing.T, _ *storetest.Store, run func(func(drey.Tx) error) error) {
		var exited sync.WaitGroup
		exited.Go(func() { t.Error("returned", run(func(drey.Tx) error { runtime.Goexit(); return nil })) })
		exited.Wait()
	})
}
