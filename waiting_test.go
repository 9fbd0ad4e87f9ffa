package drey_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

func putA(tx drey.Tx) error { return tx.Put([]byte("a"), []byte("1")) }

func TestUpdateContextCommitsUnlessTheContextEnds(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.WantError(t, s.UpdateContext(storetest.Ended(), func(drey.Tx) error { return storetest.ErrGiveUp }), context.Canceled)
	storetest.WantError(t, s.UpdateContext(t.Context(), func(tx drey.Tx) error { return errors.Join(putA(tx), storetest.ErrGiveUp) }), storetest.ErrGiveUp)
	for _, spill := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		storetest.WantError(t, s.UpdateContext(ctx, func(tx drey.Tx) error {
			defer cancel()
			if spill {
				defer s.Spill(tx)
			}
			return putA(tx)
		}), context.Canceled)
	}
	s.WantRows("")
	storetest.WantEqual(t, "commits", s.Stats().Commits, 0)

	storetest.Must(t, s.UpdateContext(t.Context(), putA))
	s.Options.ReadOnly = true
	s.Reopen()
	s.WantRows("a=1")
	storetest.WantError(t, s.UpdateContext(t.Context(), putA), drey.ErrReadOnly)
	storetest.Must(t, s.Close())
	storetest.WantError(t, s.UpdateContext(t.Context(), putA), drey.ErrClosed)
}

func TestUpdateContextGivesUpWaitingAndLeavesNoCrowd(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	stuck, goroutines := s.MustBegin(drey.Write), runtime.NumGoroutine()
	for range 50 {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Microsecond)
		storetest.WantError(t, s.UpdateContext(ctx, func(drey.Tx) error { return storetest.ErrGiveUp }), context.DeadlineExceeded)
		cancel()
	}
	storetest.WantAtMost(t, "goroutines", runtime.NumGoroutine(), goroutines+10)
	patient := storetest.InBackground(func() error { return s.UpdateContext(t.Context(), putA) })
	storetest.WantBlocked(t, "the patient writer", patient)
	stuck.Rollback()
	storetest.Must(t, storetest.Receive(t, patient))
	s.WantRows("a=1")
}

func TestUpdateContextThatHasBegunToCommitSucceeds(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "b=1")
	waiting, release := s.HoldSyncs()
	ctx, cancel := context.WithCancel(t.Context())
	done := storetest.InBackground(func() error { return s.UpdateContext(ctx, putA) })
	storetest.Receive(t, waiting)
	cancel()
	storetest.WantBlocked(t, "the commit", done)
	release()
	storetest.Must(t, storetest.Receive(t, done))
	s.WantRows("a=1 b=1")
}

func TestUpdateContextCountsOnlyWhatItAcknowledges(t *testing.T) {
	const workers, rounds = 8, 100
	s, key := storetest.Busy(t, drey.Options{}), []byte("n")
	committed := make(chan struct{}, workers*rounds)
	storetest.Together(t, workers, func(worker int) error {
		for round := range rounds {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(worker*round*round)*time.Microsecond)
			err := s.UpdateContext(ctx, storetest.Increment(key))
			cancel()
			if err == nil {
				committed <- struct{}{}
			} else if !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
		}
		return nil
	})
	storetest.WantAtLeast(t, "commits", len(committed), 1)
	storetest.WantEqual(t, "the counter", storetest.Need(storetest.ReadNumber(s, key))(t), len(committed))
}

// hintOf returns what is logged while wait is held up, which release must end.
func hintOf(t *testing.T, wait func(*storetest.Store) error, hold func(*storetest.Store) (release func())) string {
	lines := make(storetest.LogLines, 1)
	s := storetest.Tiny(t, drey.Options{Logger: slog.New(slog.NewTextHandler(lines, nil))}, func(c *engine.Config) { c.SlowWait = time.Millisecond })
	release := hold(s)
	done := storetest.InBackground(func() error { return wait(s) })
	hint := storetest.Receive(t, lines)
	release()
	storetest.Must(t, storetest.Receive(t, done))
	return hint
}

func TestLongWaitForAnotherTransactionDoesNotBlameTheCaller(t *testing.T) {
	storetest.WantEqual(t, "the usual wait", engine.NewConfig(8<<20).SlowWait, 10*time.Second)
	for name, wait := range map[string]func(*storetest.Store) error{
		"Update":        func(s *storetest.Store) error { return s.Update(putA) },
		"UpdateContext": func(s *storetest.Store) error { return s.UpdateContext(t.Context(), putA) },
		"Optimistic":    func(s *storetest.Store) error { return s.Optimistic(putA) },
		"inside a View": func(s *storetest.Store) error { return s.View(func(drey.Tx) error { return s.Update(putA) }) },
		"Compact":       func(s *storetest.Store) error { return s.Compact(t.Context()) },
		"Close":         func(s *storetest.Store) error { return s.Close() },
	} {
		hint := hintOf(t, wait, func(s *storetest.Store) func() { return s.MustBegin(drey.Write).Rollback })
		if !strings.Contains(hint, "is slow or was never ended") || strings.Contains(hint, "use tx") {
			t.Errorf("%s logged: %s", name, hint)
		}
	}
}

func TestWaitingForOneselfIsLoggedWithAHint(t *testing.T) {
	for name, c := range map[string]struct {
		outer func(*drey.DB, func(drey.Tx) error) error
		inner func(*drey.DB) error
	}{
		"Update":        {(*drey.DB).Update, func(db *drey.DB) error { return db.Update(putA) }},
		"UpdateContext": {(*drey.DB).Update, func(db *drey.DB) error { return db.UpdateContext(t.Context(), putA) }},
		"Close":         {(*drey.DB).View, (*drey.DB).Close},
	} {
		// Another store's transaction is the outer one, so that the wait can be ended.
		outer := storetest.Tiny(t, drey.Options{})
		wait := func(s *storetest.Store) error { return c.outer(outer.DB, func(drey.Tx) error { return c.inner(s.DB) }) }
		hint := hintOf(t, wait, func(s *storetest.Store) func() { return s.MustBegin(drey.Write).Rollback })
		if !strings.Contains(hint, "use tx, not db") {
			t.Errorf("%s logged: %s", name, hint)
		}
	}
}
