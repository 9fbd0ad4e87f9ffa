package watch_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/watch"
)

// Commits that are too large to be copied at once: one fits a backlog, and one does not.
var fitting, oversized = parttest.Numbered(10, "v"), parttest.Numbered(100, "v")

func (s *store) wantHeld(versions int) {
	s.t.Helper()
	parttest.Equal(s.t, "versions held", len(slices.Collect(s.Pinned)), versions)
}

func outwait() {
	time.Sleep(2*patience + 1)
	synctest.Wait()
}

func TestALargeCommitIsHeldUntilItIsRead(t *testing.T) {
	s := newStore(t)
	w := s.watch("", "")
	batch := parttest.Rows(oversized + " a..b")
	s.enqueue(batch)
	s.Deliver()
	clear(batch) // as its next transaction would
	s.commit(parttest.Rows("z=1"))
	s.wantHeld(1)
	wantChanges(t, w, oversized+" a..b; z=1;", context.Canceled)
	s.wantHeld(0)
	parttest.Equal(t, "backlog", s.Backlog(), 0)
}

func TestALargeBucketThatIsMovedInIsHeld(t *testing.T) {
	s := newStore(t)
	w := s.watch("", "", "inbox")
	s.commit(parttest.NewBucket(catalog.Root, "inbox", 2), parttest.RowsIn(3, oversized))
	s.commit(parttest.RowsIn(2, "a=1"), parttest.NewBucket(catalog.Root, "inbox", 3))
	s.commit(parttest.RowsIn(3, "z=1"))
	s.wantHeld(1)
	wantChanges(t, w, "a=1 gone "+oversized+"; z=1;", context.Canceled)
}

func TestAWatcherThatStopsEndsAfterTheCommitsThatFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		slow, other := s.watch("", ""), s.watch("z", "")
		for _, writes := range []string{"a=1", fitting, oversized, "z=2"} {
			s.commit(parttest.Rows(writes))
		}
		s.wantHeld(2)
		outwait()
		s.wantHeld(0)
		s.commit(parttest.Rows("z=3"))
		wantChanges(t, slow, "a=1; "+fitting+";", watch.ErrLagged)
		wantChanges(t, other, "z=2; z=3;", context.Canceled)
		parttest.Equal(t, "backlog", s.Backlog(), 0)
	})
}

func TestAPauseInACommitEndsAWatcherOnlyIfTheRestDoesNotFit(t *testing.T) {
	for _, taken := range []int{10, 90} {
		synctest.Test(t, func(t *testing.T) {
			s := newStore(t)
			w := s.watch("", "")
			s.commit(parttest.Rows(oversized))
			for range taken {
				time.Sleep(patience - 1)
				_, err := w.Next(t.Context())
				parttest.Must(t, err)
			}
			outwait()
			s.wantHeld(0)
			if taken == 10 {
				wantChanges(t, w, "", watch.ErrLagged)
			} else {
				wantChanges(t, w, strings.Join(strings.Fields(oversized)[taken:], " ")+";", context.Canceled)
			}
		})
	}
}

func TestAWatcherInNextOutlastsASlowSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		w, result := s.watch("", ""), make(chan error, 1)
		go func() {
			_, err := w.Next(t.Context())
			result <- err
		}()
		s.enqueue(parttest.Rows(oversized))
		s.Deliver()
		outwait()
		s.show()
		parttest.Must(t, <-result)
		s.Close()
		s.wantHeld(0)
	})
}

func TestHeldCommitsStayWithinTheBacklog(t *testing.T) {
	s := newStore(t)
	w, held := s.watch("", ""), backlogBytes/len(parttest.Rows(oversized))
	for range 100 {
		s.commit(parttest.Rows(oversized))
	}
	s.wantHeld(held)
	wantChanges(t, w, strings.TrimSpace(strings.Repeat(oversized+"; ", held)), watch.ErrLagged)
}
