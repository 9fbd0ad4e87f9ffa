package watch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/vfs/faulty"
	"github.com/dreydb/drey/internal/watch"
)

const backlogBytes, patience = 4000, time.Second

// store commits to a memtable, and implements watch.Store.
type store struct {
	*watch.Hub
	t       *testing.T
	rows    *memtable.Table
	latest  uint64
	visible atomic.Uint64
}

func newStore(t *testing.T) *store {
	s := &store{t: t, rows: memtable.New(0, 0)}
	s.Hub = watch.NewHub(s, watch.Limits{BacklogBytes: backlogBytes, Patience: patience})
	return s
}

func (s *store) Visible() uint64 { return s.visible.Load() }

func (s *store) ReadLatest(read func(uint64, *snapshot.Snapshot) error) error {
	return read(s.latest, &snapshot.Snapshot{Active: s.rows.Snapshot()})
}

func (s *store) enqueue(batch []byte) {
	s.rows.Apply(batch)
	s.latest++
	s.Enqueue(&watch.Commit{Seq: s.latest, Batch: batch, Version: s.latest, After: snapshot.Snapshot{Active: s.rows.Snapshot()}})
}

func (s *store) show() {
	s.visible.Store(s.latest)
	s.Wake()
}

func (s *store) commit(batches ...[]byte) {
	s.enqueue(slices.Concat(batches...))
	s.Deliver()
	s.show()
}

// commitSpilled commits all the runs of another store.
func (s *store) commitSpilled(spills *parttest.Store) {
	s.latest++
	s.Enqueue(&watch.Commit{Seq: s.latest, Spilled: spills.Current().Tree(), After: *spills.Snapshot()})
	s.Deliver()
	s.show()
}

func (s *store) watch(start, end string, path ...string) *watch.Watcher {
	w, _, err := s.Subscribe(path, []byte(start), []byte(end))
	parttest.Must(s.t, err)
	return w
}

// wantChanges takes all that a watcher has, where a semicolon ends each commit.
// Next must then fail with end, which is context.Canceled if it would wait.
func wantChanges(t *testing.T, w *watch.Watcher, want string, end error) {
	t.Helper()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var got []string
	c, err := w.Next(ended)
	for ; err == nil; c, err = w.Next(ended) {
		text := map[watch.Kind]string{
			watch.KeyPut: fmt.Sprintf("%s=%s", c.Key, c.Value), watch.KeyDeleted: string(c.Key),
			watch.RangeDeleted: fmt.Sprintf("%s..%s", c.Range.Start, c.Range.End), watch.BucketDeleted: "gone",
		}[c.Kind]
		if c.Last {
			text += ";"
		}
		got = append(got, text)
	}
	parttest.Equal(t, "changes", strings.Join(got, " "), want)
	parttest.WantError(t, err, end)
}

func TestAWatcherGetsItsOwnKeysInTheOrderOfWriting(t *testing.T) {
	s := newStore(t)
	w := s.watch("b", "e")
	s.commit(parttest.Rows("d=1 a=2 b=3 e=4 d"))
	s.commit(parttest.Rows("z=5"), parttest.RowsIn(2, "c=6"))
	s.commit(parttest.Rows("a..c"))
	wantChanges(t, w, "d=1 b=3 d; b..c;", context.Canceled)
	parttest.Equal(t, "backlog", s.Backlog(), 0)
}

func TestAWatcherStartsAfterTheLatestCommitEvenIfThatIsUndelivered(t *testing.T) {
	s := newStore(t)
	s.enqueue(parttest.Rows("a=1"))
	w := s.watch("", "")
	s.commit(parttest.Rows("b=2"))
	wantChanges(t, w, "b=2;", context.Canceled)
}

func TestAChangeComesOutOnlyOnceItsCommitIsVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		w, results := s.watch("", ""), make(chan error, 2)
		for range cap(results) {
			go func() {
				_, err := w.Next(t.Context())
				results <- err
			}()
		}
		s.enqueue(parttest.Rows("a=1 b=2"))
		s.Deliver()
		synctest.Wait()
		parttest.Equal(t, "changes before the commit is visible", len(results), 0)
		s.show()
		parttest.Must(t, errors.Join(<-results, <-results))
	})
}

func TestAWatcherFollowsThePathAndNotTheBucket(t *testing.T) {
	s := newStore(t)
	w := s.watch("", "", "inbox")
	s.commit(parttest.NewBucket(catalog.Root, "drafts", 2), parttest.RowsIn(2, "a=1"))
	s.commit(parttest.NewBucket(catalog.Root, "inbox", 2))
	s.commit(parttest.RowsIn(2, "b=2"))
	s.commit(row.Append(nil, row.Tombstone, catalog.Root.ChildKey("inbox"), nil, row.Never))
	s.commit(parttest.RowsIn(2, "c=3"))
	wantChanges(t, w, "a=1; b=2; gone;", context.Canceled)
}

func TestASpilledCommitIsReportedByItsNetEffect(t *testing.T) {
	s, spills := newStore(t), parttest.New(t)
	w := s.watch("", "")
	spills.Add("b=1 z=1 " + parttest.Numbered(500, "v"))
	spills.Add("c..y a=" + parttest.Large)
	s.commitSpilled(spills)
	wantChanges(t, w, "c..y a="+parttest.Large+" b=1 z=1;", context.Canceled)
}

func TestStopEndsAWatcherAfterTheVisibleChanges(t *testing.T) {
	s := newStore(t)
	w := s.watch("", "")
	s.commit(parttest.Rows("a=1"))
	s.enqueue(parttest.Rows("b=2"))
	s.Deliver()
	s.Stop(faulty.ErrIO)
	wantChanges(t, w, "a=1;", faulty.ErrIO)
}

func TestCloseEndsWatchersAtOnceAndFreesTheirBacklog(t *testing.T) {
	s := newStore(t)
	w := s.watch("", "")
	s.commit(parttest.Rows("a=1"))
	parttest.Equal(t, "there is a backlog", s.Active() && s.Backlog() > 0, true)
	s.Close()
	wantChanges(t, w, "", watch.ErrClosed)
	parttest.Equal(t, "anything is left", s.Active() || s.Backlog() != 0, false)
}

func TestStopDoesNotOvertakeAVisibleCommitThatIsBeingDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		w, result := s.watch("", ""), make(chan error, 1)
		s.enqueue(parttest.Rows("a=1"))
		s.show()
		s.Stop(faulty.ErrIO)
		go func() {
			_, err := w.Next(t.Context())
			result <- err
		}()
		synctest.Wait()
		s.Deliver()
		parttest.Must(t, <-result)
		wantChanges(t, w, "", faulty.ErrIO)
	})
}
