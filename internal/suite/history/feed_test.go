package history

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

// kept is a tiny store with an hour of history.
type kept struct {
	*storetest.Store
	t *testing.T
}

func keep(t *testing.T, s *storetest.Store) kept {
	t.Helper()
	storetest.Must(t, s.SetHistory(time.Hour))
	return kept{s, t}
}

func newKept(t *testing.T, tunings ...storetest.Tuning) kept {
	t.Helper()
	return keep(t, storetest.Tiny(t, drey.Options{}, tunings...))
}

func (s kept) version() uint64 { return storetest.VersionOf(s.t, s.DB) }

func (s kept) feed(after uint64) *drey.Feed {
	s.t.Helper()
	feed := storetest.Need(s.Feed(after))(s.t)
	s.t.Cleanup(feed.Close)
	return feed
}

func (s kept) wantEvents(after uint64, want string) {
	s.t.Helper()
	storetest.WantEqual(s.t, "the events", storetest.DescribeEvents(storetest.EventsAfter(s.t, s.DB, after)), want)
}

func (s kept) wantGone(after uint64) {
	s.t.Helper()
	storetest.WantError(s.t, storetest.ErrorOf(s.Feed(after)), drey.ErrHistoryGone)
}

func stateOf(t *testing.T, db *drey.DB) (state storetest.State) {
	t.Helper()
	storetest.Must(t, db.View(func(tx drey.Tx) error {
		state = storetest.StateOf(t, tx)
		return nil
	}))
	return state
}

func wantState(t *testing.T, db *drey.DB, want storetest.State) {
	t.Helper()
	if differences := stateOf(t, db).Differences(want); len(differences) > 0 {
		t.Fatalf("the store differs at %.5q", differences)
	}
}

// wantRebuilt makes a second store from the feed alone, and compares.
func (s kept) wantRebuilt() {
	s.t.Helper()
	rebuilt := storetest.InMemory(s.t, drey.Options{Now: s.Options.Now})
	rebuilt.MustUpdate(func(tx drey.Tx) {
		for _, e := range storetest.EventsAfter(s.t, s.DB, 0) {
			storetest.ApplyEvent(s.t, tx, e)
		}
	})
	wantState(s.t, rebuilt.DB, stateOf(s.t, s.DB))
}

func TestAFeedReportsEveryKindOfChangeInOrder(t *testing.T) {
	s := newKept(t)
	watcher := storetest.Need(s.Watch(storetest.All, "a"))(t)
	s.MustUpdate(func(tx drey.Tx) {
		a := storetest.Need(tx.CreateBucket("a"))(t)
		b := storetest.Need(a.CreateBucket("b"))(t)
		storetest.Put(t, b, "k=1 empty=")
		storetest.Put(t, tx, "k=2")
		storetest.Need(a.NextSequence())(t)
		storetest.Must(t, tx.MoveBucket("a", storetest.Need(tx.CreateBucket("c"))(t)))
		storetest.Must(t, b.Delete([]byte("k")))
	})
	s.Clock.Advance(time.Second)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, tx.DeleteRange(storetest.Between("a", "")))
		storetest.Must(t, tx.DeleteRange(storetest.Between("", "b")))
		storetest.Must(t, tx.Clear())
		storetest.Must(t, tx.PutTTL([]byte("never"), nil, 0))
		storetest.Must(t, tx.DeleteBucket("c"))
		storetest.Must(t, tx.DeleteBucket("missing"))
	})
	const second = "delete :[a,); delete :[,b); delete :[,); delete :never; drop c; 2"
	s.wantEvents(0, "create a; create a/b; put a/b:k=1; put a/b:empty=; put :k=2; sequence a:1; create c; move a to c/a; delete c/a/b:k; 1; "+second)
	s.wantEvents(1, second)
	s.wantEvents(2, "")
	storetest.WantMention(t, storetest.ErrorOf(s.Feed(3)), "only at 2")

	events := storetest.EventsAfter(t, s.DB, 0)
	storetest.WantEqual(t, "an empty value is nil", events[3].Value == nil, false)
	storetest.WantEqual(t, "the last commit's time", events[len(events)-1].Time.Equal(s.Clock.Now()), true)
	storetest.WantEqual(t, "the time between the commits", s.Clock.Now().Sub(events[0].Time), time.Second)
	storetest.WantEqual(t, "changes that a watcher has of the new kinds", len(storetest.Pending(t, watcher)), 0)
}

func TestAFeedHasEveryWayToCommit(t *testing.T) {
	for name, commit := range commitWays {
		t.Run(name, func(t *testing.T) {
			s := keep(t, storetest.Tiny(t, drey.Options{EncryptionKey: storetest.SecretKey, Compression: drey.FastCompression}))
			for range 3 {
				commit(s.Store)
				s.wantRebuilt()
			}
			before := storetest.DescribeEvents(storetest.EventsAfter(t, s.DB, 0))
			s.MustCompact()
			s.Reopen()
			s.wantEvents(0, before)
			storetest.WantEqual(t, "the setting", s.Stats().History, time.Hour)
		})
	}
}

func TestAnOptimisticCommitGetsTheVersionOfItsTurn(t *testing.T) {
	for _, rows := range []int{1, 12, 400} {
		s := newKept(t)
		slow := s.MustBegin(drey.Optimistic)
		storetest.PutNumbered(t, slow, rows, 30)
		storetest.Must(t, slow.Put([]byte("large"), storetest.Noise(1, 900)))
		storetest.Put(t, s, "first=1")
		storetest.Must(t, slow.Commit())
		events := storetest.EventsAfter(t, s.DB, 1)
		storetest.WantEqual(t, "the events of the second commit", len(events), rows+1)
		storetest.WantEqual(t, "its version", events[0].Version, 2)
		s.wantRebuilt()
	}
}

func TestAnOptimisticCommitLeavesNoHole(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	early := s.MustBegin(drey.Optimistic)
	storetest.Put(t, early, "a=1")
	keep(t, s)
	storetest.WantError(t, early.Commit(), drey.ErrConflict)
}

func TestAFeedHasARestoredStream(t *testing.T) {
	source := storetest.Tiny(t, drey.Options{})
	source.MustUpdate(func(tx drey.Tx) {
		inner := storetest.Need(storetest.Need(tx.CreateBucket("a"))(t).CreateBucket("b"))(t)
		storetest.PutNumbered(t, inner, 40, 300)
		storetest.Must(t, inner.SetSequence(9))
	})
	s := newKept(t)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, storetest.Need(tx.CreateBucket("old"))(t), "a=1")
		storetest.Put(t, tx, "b=2")
		storetest.Must(t, tx.SetSequence(5))
	})
	storetest.Must(t, storetest.Restore(s.DB, storetest.Dump(t, source.DB)))
	s.wantRebuilt()
	storetest.WantEqual(t, "a dump has no history", bytes.Equal(storetest.Dump(t, s.DB), storetest.Dump(t, source.DB)), true)
}

// The handles are more than a recorder remembers, and half are older than the history.
func TestAFeedNamesBucketsThatWereOpenedLongBefore(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	name := func(i int) string { return fmt.Sprint(strings.Repeat("long", 500), i) }
	const count = 200
	s.MustUpdate(func(tx drey.Tx) {
		for i := range count / 2 {
			storetest.Need(tx.CreateBucket(name(i)))(t)
		}
	})
	keep(t, s).MustUpdate(func(tx drey.Tx) {
		var handles []drey.Bucket
		for i := range count {
			handles = append(handles, storetest.Need(tx.CreateBucket(name(i)))(t))
		}
		for i, b := range handles {
			storetest.Must(t, b.Put([]byte(name(i)), nil))
		}
	})
	events := storetest.EventsAfter(t, s.DB, 1)
	storetest.WantEqual(t, "events", len(events), count/2+count)
	for _, e := range events[count/2:] {
		storetest.WantEqual(t, "the bucket of a put", strings.Join(e.Bucket, "/"), string(e.Key))
	}
}

func TestDeletingScatteredBucketsIsOneEvent(t *testing.T) {
	s := newKept(t)
	s.MustUpdate(func(tx drey.Tx) {
		a, b := storetest.Need(tx.CreateBucket("a"))(t), storetest.Need(tx.CreateBucket("b"))(t)
		for i := range 120 {
			storetest.Put(t, storetest.Need([]drey.Bucket{a, b}[i%2].CreateBucket(fmt.Sprint(i)))(t), "k=1")
		}
	})
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteBucket("a")) })
	s.wantEvents(1, "drop a; 2")
	s.wantRebuilt()
}

func TestAFeedWaitsAndEnds(t *testing.T) {
	s := newKept(t)
	first, second := s.feed(0), s.feed(0)
	next := func(feed *drey.Feed) <-chan error {
		return storetest.InBackground(func() error { return storetest.ErrorOf(feed.Next(context.Background())) })
	}
	for _, commit := range []string{"logged", "unsynced", "spilled"} {
		storetest.Events(t, first)
		waiting := next(first)
		storetest.WantBlocked(t, "Next", waiting)
		commitWays[commit](s.Store)
		storetest.Must(t, storetest.Receive(t, waiting))
	}
	storetest.Events(t, first)
	storetest.Events(t, second)
	closed, left := next(first), next(second)
	first.Close()
	storetest.WantError(t, storetest.Receive(t, closed), drey.ErrClosed)
	storetest.WantBlocked(t, "another feed", left)
	storetest.Must(t, s.Close())
	storetest.WantError(t, storetest.Receive(t, left), drey.ErrClosed)
	storetest.WantError(t, storetest.ErrorOf(s.Feed(0)), drey.ErrClosed)
	storetest.WantError(t, s.SetHistory(0), drey.ErrClosed)
}

func TestAFeedReportsNoCommitBeforeItIsDurable(t *testing.T) {
	s := keep(t, storetest.Tiny(t, drey.Options{NoSync: true}))
	feed := s.feed(0)
	storetest.Put(t, s, "a=1")
	syncing, release := s.HoldSyncs()
	next := storetest.InBackground(func() error { return storetest.ErrorOf(feed.Next(context.Background())) })
	storetest.Receive(t, syncing)
	storetest.Put(t, s, "b=2") // which does not wait for the feed
	storetest.WantBlocked(t, "Next", next)
	release()
	storetest.Must(t, storetest.Receive(t, next))
}

func TestASlowFeedHoldsNothing(t *testing.T) {
	s := keep(t, storetest.InMemory(t, drey.Options{NoSync: true, Memory: 8 << 20}, storetest.Manual))
	feed := s.feed(0)
	const rows = 30_000
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, rows, 100) })
	before := storetest.LiveHeapBytes()
	storetest.Need(feed.Next(t.Context()))(t)
	storetest.WantAtMost(t, "bytes held inside a commit of 3 MB", storetest.LiveHeapBytes()-before, 512<<10)
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Clear()) })
	s.MustCompact()
	stats := s.Stats()
	storetest.WantEqual(t, "what is pinned", stats.PinnedBytes+stats.GarbageBytes+int64(stats.OpenTransactions), 0)
	storetest.WantEqual(t, "the rest of the events", len(storetest.Events(t, feed)), rows)
}

func TestALargeValueIsKeptOnce(t *testing.T) {
	s := keep(t, storetest.InMemory(t, drey.Options{}, storetest.Manual))
	value := storetest.Noise(1, 1<<20)
	storetest.Must(t, s.Put([]byte("put"), value))
	staged := storetest.Need(s.Stage(t.Context(), bytes.NewReader(value)))(t)
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.PutStaged([]byte("staged"), staged)) })
	s.Settle()
	storetest.WantAtMost(t, "bytes on disk", s.Stats().DiskBytes, 2<<20+64<<10)
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Clear()) })
	s.MustCompact()
	for _, e := range storetest.EventsAfter(t, s.DB, 0)[:2] {
		storetest.WantEqual(t, "a deleted value is whole", bytes.Equal(e.Value, value), true)
	}
}

func TestAValueTooLargeForAnEventIsStreamed(t *testing.T) {
	s := keep(t, storetest.Tiny(t, drey.Options{NoSync: true}, func(c *engine.Config) { c.Files.WholeBytes = 1000 }))
	value := storetest.Noise(1, 5000)
	s.PutStaged("huge", value)
	storetest.Must(t, s.Delete([]byte("huge")))
	feed := s.feed(0)
	event, err := feed.Next(t.Context())
	storetest.WantError(t, err, drey.ErrValueSize)
	storetest.WantMention(t, err, "Feed.Reader")
	storetest.WantEqual(t, "the event", storetest.DescribeEvents([]drey.Event{event}), "put :huge=; 1")
	reader := storetest.Need(feed.Reader())(t)
	storetest.WantEqual(t, "the rest", storetest.DescribeEvents(storetest.Events(t, feed)), "delete :huge; 2")
	storetest.WantMention(t, storetest.ErrorOf(feed.Reader()), "only for after")

	got := make([]byte, reader.Size())
	storetest.Need(io.ReadFull(reader, got[:100]))(t)
	s.MustCompact()
	storetest.Put(t, s, "unsynced=1")
	syncs := s.Stats().Syncs
	storetest.Need(io.ReadFull(reader, got[100:]))(t)
	storetest.WantEqual(t, "the value is whole", bytes.Equal(got, value), true)
	storetest.WantEqual(t, "syncs for reading it", s.Stats().Syncs-syncs, 0)

	s.Clock.Advance(2 * time.Hour)
	s.Settle()
	storetest.WantEqual(t, "value files that a reader keeps", len(s.Paths(".values")), 0)
	storetest.WantError(t, storetest.ErrorOf(reader.ReadAt(got, 0)), drey.ErrHistoryGone)
	feed.Close()
	storetest.WantError(t, storetest.ErrorOf(reader.ReadAt(got, 0)), drey.ErrClosed)
}

func TestWithoutHistoryAFeedStartsAtThePresent(t *testing.T) {
	s := kept{storetest.Tiny(t, drey.Options{}), t}
	storetest.Put(t, s, "a=1")
	s.wantGone(0)
	feed, slow := s.feed(1), s.feed(1)
	storetest.Put(t, s, "b=2")
	s.wantGone(1)
	s.Settle()
	storetest.WantEqual(t, "the events", storetest.DescribeEvents(storetest.Events(t, feed)), "put :b=2; 2")

	s.Clock.Advance(2 * time.Minute)
	storetest.Put(t, s, "c=3")
	s.Settle()
	storetest.WantError(t, storetest.ErrorOf(slow.Next(t.Context())), drey.ErrHistoryGone)
	storetest.WantEqual(t, "the events", storetest.DescribeEvents(storetest.Events(t, feed)), "put :c=3; 3")
	feed.Close()
	slow.Close()
	s.Settle()
	storetest.WantEqual(t, "bytes of history with no feed", s.Stats().HistoryBytes, 0)

	s.feed(3)
	storetest.Put(t, s, "d=4")
	s.Reopen()
	storetest.WantEqual(t, "bytes of history after Close", s.Stats().HistoryBytes, 0)
}
