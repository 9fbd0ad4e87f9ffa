package drey_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

// readNumbered takes one commit from a watcher, which must be what PutNumbered writes.
func readNumbered(t *testing.T, w *drey.Watcher, keys, valueBytes int) error {
	for i := range keys {
		change, err := w.Next(t.Context())
		if err != nil {
			return err
		}
		if !bytes.Equal(change.Key, storetest.Numbered(i)) || !bytes.Equal(change.Value, storetest.Noise(i, valueBytes)) || change.Last != (i == keys-1) {
			return errors.New("wrong change for " + string(change.Key))
		}
	}
	return nil
}

func TestWaitingWatcherGetsCommitsOfAnySize(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct{ keys, valueBytes int }{{20_000, 300}, {1, 9 << 20}, {70_000, 1}} {
		commits := 1 + storetest.Rounds(2)
		s := storetest.InMemory(t, drey.Options{})
		w, read := storetest.Need(s.Watch(storetest.All))(t), make(chan error, commits)
		go func() {
			for range commits {
				read <- readNumbered(t, w, shape.keys, shape.valueBytes)
			}
		}()
		for range commits {
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, shape.keys, shape.valueBytes) })
			storetest.WantAtMost(t, "backlog", s.Stats().PinnedBytes, 8<<20)
		}
		for range commits {
			storetest.Must(t, storetest.Receive(t, read))
		}
	}
}

func TestWatcherKeepsTheFilesOfLargeCommitsUntilItHasReadThem(t *testing.T) {
	for _, shape := range []struct{ keys, valueBytes int }{{1, 5000}, {500, 1}, {200, 500}} {
		s := storetest.Tiny(t, drey.Options{}, smallBacklog)
		w := storetest.Need(s.Watch(storetest.All))(t)
		for range 5 {
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, shape.keys, shape.valueBytes) })
			s.MustCompact()
		}
		storetest.WantAtLeast(t, "garbage", s.Stats().GarbageBytes, int64(4*shape.keys*shape.valueBytes))
		for range 5 {
			storetest.Must(t, readNumbered(t, w, shape.keys, shape.valueBytes))
			s.Settle()
		}
		storetest.WantEqual(t, "garbage", s.Stats().GarbageBytes, 0)
	}
}

func TestWatcherThatStopsReadingLetsGoOfItsFiles(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, smallBacklog, func(c *engine.Config) { c.WatchPatience = time.Millisecond })
	w, narrow := storetest.Need(s.Watch(storetest.All))(t), storetest.Need(s.Watch(storetest.Between("a", "b")))(t)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, tx, "a=1")
		storetest.PutNumbered(t, tx, 200, 500)
	})
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Clear()) })
	storetest.Eventually(t, "the files to go", func() bool {
		s.MustCompact()
		return len(s.Paths(".values")) == 0
	})
	storetest.WantError(t, storetest.ErrorOf(w.Next(t.Context())), drey.ErrLagged)
	wantChanges(t, narrow, "a=1; -[a,b);")
}

func TestCloseDoesNotWaitForAWatcherInALargeCommit(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, smallBacklog, func(c *engine.Config) { c.WatchPatience = time.Hour })
	w := storetest.Need(s.Watch(storetest.All))(t)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 200, 500) })
	storetest.Need(w.Next(t.Context()))(t)
	storetest.Must(t, storetest.Receive(t, storetest.InBackground(s.Close)))
	storetest.WantError(t, storetest.ErrorOf(w.Next(t.Context())), drey.ErrClosed)
}
