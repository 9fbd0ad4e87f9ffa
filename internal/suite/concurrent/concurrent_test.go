package concurrent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

const accounts = 60

// transfer moves money between accounts, whose balances add up to 0. Some are
// padded to be large values, and an empty account is deleted.
func transfer(random *rand.Rand) func(drey.Tx) error {
	moves := storetest.OneOf(random, 1, 1, 1, 1, 1, 3, 3, 40)
	return func(tx drey.Tx) error {
		for range moves {
			for _, amount := range []int{-1, 1} {
				key := storetest.Numbered(random.IntN(accounts))
				balance, err := storetest.ReadNumber(tx, key)
				if balance += amount; err == nil && balance == 0 {
					err = tx.Delete(key)
				} else if err == nil {
					err = tx.Put(key, fmt.Appendf(nil, "%*d", storetest.OneOf(random, 1, 1, 150), balance))
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func auditAccounts(tx drey.Tx) error {
	var byScan, byGet int
	var lent [][]byte
	for _, value := range tx.Scan(storetest.All) {
		lent = append(lent, value)
	}
	for i := range accounts {
		balance, err := storetest.ReadNumber(tx, storetest.Numbered(i))
		if byGet += balance; err != nil {
			return err
		}
	}
	for _, value := range lent {
		balance, err := strconv.Atoi(string(bytes.TrimSpace(value)))
		if byScan += balance; err != nil {
			return err
		}
	}
	if byScan != 0 || byGet != 0 {
		return fmt.Errorf("the balances add up to %d by Scan and %d by Get", byScan, byGet)
	}
	return nil
}

// bustle keeps every part of a store's API in use.
func bustle(t *testing.T, db *drey.DB) (stop func()) {
	chores := []func() error{
		func() error { return db.View(auditAccounts) },
		func() error { return db.View(auditAccounts) },
		func() error { return db.Optimistic(auditAccounts) },
		func() error { time.Sleep(5 * time.Millisecond); return db.Compact(context.Background()) },
		func() error { time.Sleep(time.Millisecond); return db.Check(context.Background()) },
		func() error { return errors.Join(db.Stats().BackgroundError, db.Sync()) },
		func() error {
			w, err := db.Watch(storetest.All)
			if err != nil {
				return err
			}
			defer w.Close()
			for time.Sleep(5 * time.Millisecond); err == nil; {
				_, err = w.Next(storetest.Ended())
			}
			return storetest.Unless(errors.Is(err, context.Canceled), err)
		},
	}
	return storetest.KeepDoing(t, len(chores), func(worker int) error { return chores[worker]() })
}

func TestTransfersKeepTheTotalWhileEverythingElseRuns(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]drey.Options{
		"synced": {}, "NoSync": {NoSync: true}, "sealed": {EncryptionKey: storetest.SecretKey, Compression: drey.FastCompression},
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.Busy(t, options)
			stop := bustle(t, s.DB)
			storetest.Together(t, 6, func(worker int) (err error) {
				random := rand.New(rand.NewPCG(uint64(worker), 1))
				for i := 0; i < storetest.Rounds(60) && err == nil; i++ {
					err = s.WriterFor(worker)(transfer(random))
				}
				return err
			})
			stop()
			storetest.WantEqual(t, "commits", s.Stats().Commits, int64(6*storetest.Rounds(60)))
			storetest.WantAtLeast(t, "merges", s.Stats().Merges, 1)
			s.Reopen()
			storetest.Must(t, s.View(auditAccounts))
		})
	}
}

func TestCloseInTheThickOfItKeepsJustTheAcknowledgedCommits(t *testing.T) {
	t.Parallel()
	s := storetest.Busy(t, drey.Options{})
	var acknowledged atomic.Int64
	for round := range storetest.Rounds(30) {
		db, goal := s.DB, acknowledged.Load()+int64(round)
		stopChores := bustle(t, db)
		stopWriters := storetest.KeepDoing(t, 4, func(worker int) error {
			err := s.WriterFor(worker)(func(tx drey.Tx) error {
				number, err := tx.NextSequence()
				return errors.Join(err, transfer(rand.New(rand.NewPCG(number, 1)))(tx))
			})
			if err == nil {
				acknowledged.Add(1)
			}
			return err
		})
		storetest.Eventually(t, "commits", func() bool { return acknowledged.Load() >= goal })
		storetest.Together(t, 2, func(int) error { return db.Close() })
		stopWriters()
		stopChores()
		storetest.WantEqual(t, "files and mappings left open", s.Disk.OpenFiles.Load()+s.Disk.OpenMappings.Load(), 0)
		s.Options.NoSync = round%2 == 0
		s.Open()
		s.MustView(func(tx drey.Tx) {
			storetest.WantEqual(t, "commits", int64(storetest.Need(tx.Sequence())(t)), acknowledged.Load())
		})
	}
}

func TestCommitIsVisibleOnceItReturns(t *testing.T) {
	s := storetest.Busy(t, drey.Options{})
	storetest.Together(t, 8, func(worker int) error {
		for i := range 100 {
			value := storetest.Noise(i, 3*i)
			err := s.Put(storetest.Numbered(worker), value)
			if got, getErr := s.Get(storetest.Numbered(worker)); err != nil || !bytes.Equal(got, value) {
				return errors.Join(fmt.Errorf("write %d was not read back", i), err, getErr)
			}
		}
		return nil
	})
}

func TestWaitingWritersShareASync(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{})
	storetest.Put(t, s, "opens=log")
	syncs := s.Stats().Syncs
	_, release := s.HoldSyncs()
	var arrived atomic.Int64
	storetest.Together(t, 16, func(worker int) error {
		return s.Update(func(tx drey.Tx) error {
			if arrived.Add(1) == 16 {
				release()
			}
			return tx.Put(storetest.Numbered(worker), nil)
		})
	})
	storetest.WantAtMost(t, "syncs", s.Stats().Syncs-syncs, 3)
}

func TestManyReadersMayBeOpenAtOnce(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	var readers []drey.Tx
	for i := range 500 {
		storetest.Put(t, s, "n="+strconv.Itoa(i))
		readers = append(readers, s.MustBegin(drey.Read))
	}
	s.MustCompact()
	storetest.WantEqual(t, "open transactions", s.Stats().OpenTransactions, 500)
	storetest.Together(t, len(readers), func(i int) error { // a transaction may change goroutines
		if n, err := storetest.ReadNumber(readers[i], []byte("n")); n != i {
			return errors.Join(fmt.Errorf("reader %d saw %d", i, n), err)
		}
		return readers[i].Commit()
	})
}

func TestCloseWaitsForOpenTransactionsAndRefusesNewOnes(t *testing.T) {
	for _, mode := range []drey.Mode{drey.Read, drey.Write, drey.Optimistic} {
		s := storetest.Busy(t, drey.Options{})
		storetest.Put(t, s, "a=1")
		tx := s.MustBegin(mode)
		closed := storetest.InBackground(s.Close)
		storetest.Eventually(t, "Close to begin", func() bool { return errors.Is(storetest.ErrorOf(s.Get([]byte("a"))), drey.ErrClosed) })
		storetest.WantError(t, s.Put([]byte("late"), nil), drey.ErrClosed)
		storetest.WantBlocked(t, "Close", closed)
		storetest.WantValue(t, tx, "a", "1")
		if mode != drey.Read {
			storetest.PutNumbered(t, tx, 200, 120)
		}
		storetest.Must(t, errors.Join(tx.Commit(), storetest.Receive(t, closed)))
		if s.Open(); mode != drey.Read {
			storetest.WantValue(t, s, string(storetest.Numbered(199)), string(storetest.Noise(199, 120)))
		}
	}
}

func TestClosedStoreRefusesEverything(t *testing.T) {
	s := storetest.Busy(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	storetest.Must(t, errors.Join(s.Close(), s.Close()))
	key := []byte("a")
	storetest.WantAllErrors(t, []error{
		s.View(drey.Tx.Err), s.Update(drey.Tx.Err), s.Optimistic(drey.Tx.Err), storetest.ErrorOf(s.Begin(drey.Read)), storetest.ErrorOf(s.Get(key)),
		s.Put(key, nil), s.Delete(key), s.Sync(), s.Compact(t.Context()), s.Check(t.Context()), storetest.ErrorOf(s.Watch(storetest.All)),
	}, drey.ErrClosed)
	storetest.WantEqual(t, "open transactions", s.Stats().OpenTransactions, 0)
}

func TestCompactAndCheckEndWithTheirContext(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.WantAllErrors(t, []error{s.Compact(storetest.Ended()), s.Check(storetest.Ended())}, context.Canceled)
	writer := s.MustBegin(drey.Write)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	storetest.WantError(t, s.Compact(ctx), context.DeadlineExceeded)
	writer.Rollback()
	storetest.Put(t, s, "a=1")
}
