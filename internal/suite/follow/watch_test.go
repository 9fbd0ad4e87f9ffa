package follow

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func describe(t *testing.T, w *drey.Watcher) (changes []string) {
	t.Helper()
	for _, change := range storetest.Pending(t, w) {
		changes = append(changes, fmt.Sprint(change))
	}
	return changes
}

// The follower stands still while writers come and go, and leave nothing of their logs.
func TestAWatcherMissesNothingWhileItsFollowerIsBehind(t *testing.T) {
	forEveryPair(t, func(p pair) {
		watcher := storetest.Need(p.follower.Watch(storetest.All))(p.T)
		var want []string
		session := func(work func()) {
			own := storetest.Need(p.writer.Watch(storetest.All))(p.T)
			work()
			want = append(want, describe(p.T, own)...)
		}
		session(func() { p.churn(0) })
		for _, rows := range []string{"carried=1", "carried=2"} {
			p.writer.Reopen()
			session(func() { storetest.Put(p.T, p.writer, rows) })
		}
		session(func() {
			p.writer.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(p.T, tx, 100, 80) })
			storetest.Put(p.T, p.writer, "after=1")
			p.writer.MustCompact()
			p.churn(1)
		})
		p.killWriter(nil)
		p.writer.Open()
		session(func() { storetest.Put(p.T, p.writer, "recovered=1") })
		p.writer.MustCompact()

		p.wantCaughtUp()
		got := describe(p.T, watcher)
		storetest.WantEqual(p.T, "changes", len(got), len(want))
		storetest.WantEqual(p.T, "the same changes", slices.Equal(got, want), true)
		p.wantNoLeftovers()
	})
}

func TestTheWriterGivesUpOnAStoppedWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, faulty.Options{}, drey.Options{})
		storetest.Put(t, p.writer, "a=1")
		watcher := storetest.Need(p.follower.Watch(storetest.All))(t)
		storetest.Put(t, p.writer, "b=2")
		p.writer.MustCompact()
		p.churn(0)
		p.writer.MustCompact()
		storetest.WantAtLeast(t, "manifests", len(p.writer.Paths(".manifest")), 3)
		time.Sleep(11 * time.Second)
		p.writer.Settle()
		storetest.WantEqual(t, "manifests", len(p.writer.Paths(".manifest")), 1)
		storetest.WantEqual(t, "tables", len(p.writer.Paths(".table")), p.writer.Stats().Tables)

		p.wantCaughtUp()
		storetest.WantError(t, storetest.ErrorOf(drain(watcher)), drey.ErrLagged)
		anew := storetest.Need(p.follower.Watch(storetest.All))(t)
		storetest.Put(t, p.writer, "c=3")
		p.wantCaughtUp()
		storetest.WantEqual(t, "changes", len(describe(t, anew)), 1)
	})
}

func TestAWatcherIsToldOfACommitThatNoLogShows(t *testing.T) {
	forEveryPair(t, func(p pair) {
		storetest.Put(p.T, p.writer, "a=1")
		watcher := storetest.Need(p.follower.Watch(storetest.All))(p.T)
		storetest.WantError(p.T, p.holdAt(isStep(faulty.Write, ".log"), p.putLater("b=2"))(vfs.ErrShortage), vfs.ErrShortage)
		storetest.Put(p.T, p.writer, "c=3")
		p.wantRows("a=1 b=2 c=3")
		changes, err := drain(watcher)
		storetest.WantError(p.T, err, drey.ErrLagged)
		storetest.WantEqual(p.T, "changes after the gap", len(changes), 0)
	})
}
