package drey_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

// wantChanges compares what a watcher has ready with a list such as
// "a=1 -b -[c,d) -bucket;", where a semicolon ends a commit.
func wantChanges(t *testing.T, w *drey.Watcher, want string) {
	t.Helper()
	var words []string
	for _, c := range storetest.Pending(t, w) {
		word := map[drey.ChangeKind]string{
			drey.KeyPut:        fmt.Sprintf("%s=%s", c.Key, c.Value),
			drey.KeyDeleted:    fmt.Sprintf("-%s", c.Key),
			drey.RangeDeleted:  fmt.Sprintf("-[%s,%s)", c.Range.Start, c.Range.End),
			drey.BucketDeleted: "-bucket",
		}[c.Kind]
		if c.Last {
			word += ";"
		}
		words = append(words, word)
	}
	storetest.WantEqual(t, "changes", strings.Join(words, " "), want)
}

func nextInBackground(w *drey.Watcher) <-chan error {
	return storetest.InBackground(func() error { return storetest.ErrorOf(w.Next(context.Background())) })
}

func TestWatcherSeesLaterCommitsInOrder(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "earlier=1")
	w := storetest.Need(s.Watch(storetest.All))(t)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, tx, "b=1 a=2")
		storetest.Must(t, errors.Join(tx.Delete([]byte("b")), tx.DeleteRange(storetest.Between("c", "d")), tx.SetSequence(3)))
	})
	dropped := s.MustBegin(drey.Write)
	storetest.Put(t, dropped, "dropped=1")
	dropped.Rollback()
	storetest.Must(t, s.Optimistic(drey.Tx.Clear))
	wantChanges(t, w, "b=1 a=2 -b -[c,d); -[,);")
}

func TestWatcherSeesOnlyItsRange(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	span := storetest.Between("b", "d")
	w := storetest.Need(s.Watch(span))(t)
	clear(span.End)
	s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, tx, "a=1 b=2 c=3 d=4") })
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteRange(storetest.Between("d", ""))) })
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, errors.Join(tx.DeleteRange(storetest.Between("a", "c")), tx.Clear()))
	})
	wantChanges(t, w, "b=2 c=3; -[b,c) -[b,d);")
}

func TestWatcherFollowsAPathAndNotItsChildren(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	w := storetest.Need(s.Watch(storetest.All, "a", "b"))(t)
	s.MustUpdate(func(tx drey.Tx) { fillFamily(t, tx) })
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteBucket("a")) })
	s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, storetest.CreatePath(t, tx, "a/b"), "again=1") })
	wantChanges(t, w, "b=a/b; -bucket; again=1;")
}

func TestWatcherSeesABucketMoveInAndOut(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { fillFamily(t, tx) })
	from, to := storetest.Need(s.Watch(storetest.All, "a", "b"))(t), storetest.Need(s.Watch(storetest.All, "b"))(t)
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, storetest.CreatePath(t, tx, "a").MoveBucket("b", tx.Root())) })
	s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, storetest.CreatePath(t, tx, "b"), "later=1") })
	wantChanges(t, from, "-bucket;")
	wantChanges(t, to, "b=a/b; later=1;")
}

func TestWatcherReportsAnExpiryButNoLapse(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	w := storetest.Need(s.Watch(storetest.All))(t)
	s.PutTTL("a", time.Second)
	storetest.WantEqual(t, "expiry", storetest.Need(w.Next(storetest.Ended()))(t).Expiry.Sub(storetest.Epoch), time.Second)
	s.Clock.Advance(time.Hour)
	s.MustCompact()
	wantChanges(t, w, "")
}

func TestEachWatcherOwnsItsBytes(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	first, second := storetest.Need(s.Watch(storetest.All))(t), storetest.Need(s.Watch(storetest.All))(t)
	row := "a=" + strings.Repeat("v", 1000)
	storetest.Put(t, s, row)
	change := storetest.Need(first.Next(storetest.Ended()))(t)
	clear(change.Key)
	clear(change.Value)
	s.WantRows(row)
	storetest.Must(t, s.Delete([]byte("a")))
	s.MustCompact()
	wantChanges(t, second, row+"; -a;")
}

func TestWatcherWaitsUntilTheCommitIsDurable(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "opens=log")
	w := storetest.Need(s.Watch(storetest.All))(t)
	waiting, release := s.HoldSyncs()
	next, commit := nextInBackground(w), s.PutInBackground("b", "1")
	storetest.Receive(t, waiting)
	storetest.WantBlocked(t, "Next", next)
	release()
	storetest.Must(t, storetest.Receive(t, next))
	storetest.WantValue(t, s, "b", "1")
	storetest.Must(t, storetest.Receive(t, commit))
}

func smallBacklog(c *engine.Config) { c.BacklogBytes = 2000 }

func TestSlowWatcherLagsAfterWholeCommits(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, smallBacklog)
	slow, quick := storetest.Need(s.Watch(storetest.All))(t), storetest.Need(s.Watch(storetest.All))(t)
	for i := range 100 {
		s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, tx, fmt.Sprintf("a=%d b=%d", i, i)) })
		wantChanges(t, quick, fmt.Sprintf("a=%d b=%d;", i, i))
	}
	seen := 0
	for change, err := slow.Next(storetest.Ended()); !errors.Is(err, drey.ErrLagged); change, err = slow.Next(storetest.Ended()) {
		storetest.Must(t, err)
		storetest.WantEqual(t, "value", string(change.Value), fmt.Sprint(seen/2))
		seen++
	}
	storetest.WantEqual(t, "changes left over from a commit", seen%2, 0)
	storetest.Put(t, s, "c=1")
	storetest.WantError(t, storetest.ErrorOf(slow.Next(storetest.Ended())), drey.ErrLagged)
}

func TestEitherCloseWakesNext(t *testing.T) {
	for _, closeStore := range []bool{false, true} {
		s := storetest.Tiny(t, drey.Options{})
		w := storetest.Need(s.Watch(storetest.All))(t)
		first, second := nextInBackground(w), nextInBackground(w)
		storetest.WantBlocked(t, "Next", first)
		if closeStore {
			storetest.Must(t, s.Close())
		} else {
			w.Close()
		}
		storetest.WantAllErrors(t, []error{storetest.Receive(t, first), storetest.Receive(t, second)}, drey.ErrClosed)
		w.Close()
	}
}

func TestWatchAndThenViewMissNoCommit(t *testing.T) {
	for _, noSync := range []bool{false, true} {
		s := storetest.Busy(t, drey.Options{NoSync: noSync})
		stop := storetest.KeepDoing(t, 3, func(int) error { return s.Update(storetest.Increment([]byte("n"))) })
		for range 100 {
			w := storetest.Need(s.Watch(storetest.All))(t)
			var seen int
			s.MustView(func(tx drey.Tx) { seen = storetest.Need(storetest.ReadNumber(tx, []byte("n")))(t) })
			first := storetest.Need(strconv.Atoi(string(storetest.Need(w.Next(t.Context()))(t).Value)))(t)
			storetest.WantAtMost(t, "the first commit watched", first, seen+1)
			storetest.WantEqual(t, "the second", string(storetest.Need(w.Next(t.Context()))(t).Value), strconv.Itoa(first+1))
			w.Close()
		}
		stop()
	}
}

// Each commit makes garbage of the last, so merges chase its tables.
func TestWatcherReadsSpilledCommitsWhileMergesReplaceThem(t *testing.T) {
	t.Parallel()
	s := storetest.Busy(t, drey.Options{})
	watchers := []*drey.Watcher{storetest.Need(s.Watch(storetest.All))(t), storetest.Need(s.Watch(storetest.All))(t)}
	stop := storetest.KeepDoing(t, 2, func(int) error { return storetest.ErrorOf(s.Step()) })
	for round := range storetest.Rounds(60) {
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 150, round) })
		for _, w := range watchers {
			storetest.WantEqual(t, "changes", len(storetest.Pending(t, w)), 150)
		}
	}
	stop()
}

func TestWatcherEndsWhenTheStoreStopsWriting(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "opens=log")
	next := nextInBackground(storetest.Need(s.Watch(storetest.All))(t))
	s.Damaged = true
	s.Disk.SyncError.Store(&storetest.ErrGiveUp)
	storetest.WantError(t, s.Put([]byte("a"), nil), storetest.ErrGiveUp)
	storetest.WantError(t, storetest.Receive(t, next), storetest.ErrGiveUp)
}
