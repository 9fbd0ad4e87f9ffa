package journal_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/journal"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// writer is a journal and the one goroutine that commits to it.
type writer struct {
	*journal.Journal
	t     *testing.T
	store *parttest.Store
	order order
}

// order numbers commits, and implements journal.Commits.
type order struct{ last, syncing, shown atomic.Uint64 }

func (o *order) Last() uint64 { return o.last.Load() }
func (o *order) EndSync()     { o.shown.Store(o.syncing.Load()) }

func (o *order) BeginSync() uint64 {
	o.syncing.Store(o.Last())
	return o.syncing.Load()
}

func newWriter(t *testing.T, s *parttest.Store) *writer {
	w := &writer{t: t, store: s}
	w.Journal = journal.New(s.Set, &w.order, journal.Config{Overlap: true, OnFailure: func(error) {}})
	t.Cleanup(w.Close)
	return w
}

func open(t *testing.T) *writer {
	w := newWriter(t, parttest.New(t))
	parttest.Must(t, w.Open())
	return w
}

func (w *writer) add(r journal.Record) error {
	r.Seq = w.order.Last() + 1
	err := w.Append(r)
	if err == nil {
		w.order.last.Store(r.Seq)
	}
	return err
}

// commit appends writes for which nobody has waited yet.
func (w *writer) commit(writes string) {
	w.t.Helper()
	parttest.Must(w.t, w.add(journal.Record{Rows: parttest.Rows(writes), Sync: true}))
}

// commitLarge is commit for a value in the value log.
func (w *writer) commitLarge(key string) {
	var holds version.Holds
	pointer, err := w.Values.Append([]byte(parttest.Large), 1<<20, &holds)
	parttest.Must(w.t, errors.Join(err, w.store.Values.Record(holds)))
	rows := row.Append(nil, row.Pointer, parttest.Key(key), pointer.Append(nil), row.Never)
	parttest.Must(w.t, w.add(journal.Record{Rows: rows, Sync: true, PointsAtValues: true}))
}

func (w *writer) wait() error { return w.WaitDurable(w.order.Last()) }

// recovered returns the rows in the tables and the log of a crashed disk.
func recovered(t *testing.T, image *faulty.Disk) string {
	t.Helper()
	w := newWriter(t, parttest.Open(t, image))
	rotated, err := w.Recover()
	parttest.Must(t, err)
	replayed, err := w.Replay(rotated)
	parttest.Must(t, err)
	rows := w.store.Snapshot()
	rows.Frozen = replayed.Snapshot()
	return parttest.Read(t, rows)
}

func (w *writer) wantDurable(want string) {
	w.t.Helper()
	for _, image := range parttest.Crashes(w.store.Disk) {
		parttest.Equal(w.t, "rows after a crash", recovered(w.t, image), want)
	}
}

func TestACommitThatWasWaitedForSurvivesWithItsValues(t *testing.T) {
	w := open(t)
	w.commit("a=1")
	w.commitLarge("b")
	parttest.Equal(t, "commits shown before the sync", w.order.shown.Load(), 0)
	parttest.Must(t, w.wait())
	parttest.Equal(t, "commits shown after it", w.order.shown.Load(), 2)
	w.wantDurable("a=1 b=" + parttest.Large)
}

func TestAPowerCutLeavesAPrefixOfTheCommits(t *testing.T) {
	w := open(t)
	prefixes := []string{"", "a=1", "a=1 b=" + parttest.Large, "a=1 b=" + parttest.Large + " c=3"}
	for _, image := range parttest.CrashesDuring(w.store.Disk, func() {
		w.commit("a=1")
		w.commitLarge("b")
		w.Rotate()
		parttest.Must(t, w.Open())
		w.commit("c=3")
		parttest.Must(t, w.wait())
	}) {
		if got := recovered(t, image); !slices.Contains(prefixes, got) {
			t.Fatalf("a crash leaves %q", got)
		}
	}
	w.wantDurable(prefixes[3])
}

func TestACommitThatSkipsTheSyncWaitsForThoseThatDoNot(t *testing.T) {
	w := open(t)
	w.commit("a=1")
	parttest.Must(t, w.add(journal.Record{Rows: parttest.Rows("b=2")}))
	parttest.Equal(t, "rows after a power cut", recovered(t, w.store.Disk.CrashImage(0)), "a=1")
	parttest.Equal(t, "rows after a kill", recovered(t, w.store.Disk.KillImage()), "a=1 b=2")
}

func TestCommitsThatArriveDuringASyncShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, gate := open(t), make(chan struct{})
		w.store.Disk.SetHook(func(op faulty.Op) error {
			if op.Kind == faulty.Sync {
				<-gate
			}
			return nil
		})
		results := make(chan error, 5)
		for seq := range uint64(cap(results)) {
			w.commit(fmt.Sprint("a=", seq+1))
			go func() { results <- w.WaitDurable(seq + 1) }()
			synctest.Wait()
		}
		early := len(results)
		close(gate)
		for range cap(results) {
			parttest.Must(t, <-results)
		}
		parttest.Equal(t, "commits acknowledged before any sync ended", early, 0)
		parttest.Equal(t, "syncs", w.Syncs(), 2)
		w.wantDurable("a=5")
	})
}

func TestASegmentOutlastsASyncThatNoCommitWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, gate := open(t), make(chan struct{})
		parttest.Must(t, w.Append(journal.Record{Rows: parttest.Rows("a=1")})) // and it gets no number
		var stalled atomic.Bool
		w.store.Disk.SetHook(func(op faulty.Op) error {
			if op.Kind == faulty.Sync && !stalled.Swap(true) {
				<-gate
			}
			return nil
		})
		w.StartSync()
		synctest.Wait()
		rotated, retired := w.Rotate(), make(chan error, 1)
		parttest.Must(t, w.Open())
		go func() { retired <- w.Retire(rotated, w.store.Write(parttest.Rows("a=1")), true) }()
		synctest.Wait()
		early := len(retired)
		close(gate)
		parttest.Must(t, <-retired)
		parttest.Equal(t, "segments retired during their sync", early, 0)
	})
}

func TestAStartedSyncThatFailsRefusesLaterCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, broken := open(t), errors.New("the disk is broken")
		parttest.Must(t, w.add(journal.Record{Rows: parttest.Rows("a=1")}))
		w.store.Disk.SetHook(func(faulty.Op) error { return broken })
		w.StartSync()
		synctest.Wait()
		w.store.Disk.SetHook(nil)
		parttest.WantError(t, w.add(journal.Record{Rows: parttest.Rows("b=2")}), broken)
		parttest.WantError(t, w.wait(), broken)
	})
}

func TestARetiredSegmentIsReusedWithoutItsCommits(t *testing.T) {
	w := open(t)
	w.commit("a=1")
	w.commit("a=2")
	parttest.Must(t, w.wait())
	first := w.store.Files(files.Log)
	parttest.Must(t, w.Retire(w.Rotate(), w.store.Write(parttest.Rows("a=flushed")), true))
	w.wantDurable("a=flushed")
	parttest.Must(t, w.Open())
	w.commit("b=1")
	parttest.Must(t, w.wait())
	parttest.Equal(t, "the file is the same", slices.Equal(w.store.Files(files.Log), first), true)
	w.wantDurable("a=flushed b=1")

	parttest.Must(t, w.Retire(w.Rotate(), w.store.Write(parttest.Rows("b=1")), false))
	parttest.Equal(t, "logs when no more is expected", len(w.store.Files(files.Log)), 0)
}

func TestNothingIsAppendedUnderAManifestInDoubt(t *testing.T) {
	w := open(t)
	edit := w.store.Write(parttest.Rows("refused=1"))
	parttest.DoubtNextManifest(w.store.Disk, vfs.ErrNoSpace)
	parttest.WantError(t, w.store.Apply(edit), manifest.ErrInDoubt)
	w.commit("a=1")
	parttest.Must(t, w.wait())
	w.wantDurable("a=1")
}

func TestAFailedSyncIsNotRepeatedAndAFlushLetsCommitsResume(t *testing.T) {
	for _, suffix := range []string{".log", ".values"} {
		w, syncs := open(t), 0
		w.commitLarge("a")
		w.store.Disk.SetHook(func(op faulty.Op) error {
			if op.Kind != faulty.Sync || !strings.HasSuffix(op.Path, suffix) {
				return nil
			}
			syncs++
			return vfs.ErrNoSpace
		})
		parttest.WantError(t, w.wait(), files.ErrSyncFailed)
		parttest.WantError(t, w.wait(), files.ErrSyncFailed)
		parttest.WantError(t, w.add(journal.Record{Rows: parttest.Rows("refused=1"), Sync: true}), files.ErrSyncFailed)
		parttest.Equal(t, "syncs", syncs, 1)
		parttest.Equal(t, "commits shown", w.order.shown.Load(), 0)

		w.store.Disk.SetHook(nil)
		parttest.Must(t, w.Retire(w.Rotate(), w.store.Write(parttest.Rows("a=1")), true))
		w.Resume()
		parttest.Must(t, w.Open())
		w.commit("b=2")
		parttest.Must(t, w.wait())
		w.wantDurable("a=1 b=2")
	}
}

func TestABrokenDiskStopsTheJournalForGood(t *testing.T) {
	w := open(t)
	w.commit("a=1")
	parttest.FailAll(w.store.Disk, faulty.Sync, faulty.ErrIO)
	parttest.WantError(t, w.wait(), faulty.ErrIO)
	w.store.Disk.SetHook(nil)
	w.Resume()
	parttest.WantError(t, w.add(journal.Record{Rows: parttest.Rows("b=2"), Sync: true}), faulty.ErrIO)
}

func TestOpenSucceedsOnceAShortageAtAnyStepHasPassed(t *testing.T) {
	for step := 1; ; step++ {
		w := newWriter(t, parttest.New(t))
		disk := w.store.Disk
		failing := disk.Steps() + step
		disk.FailOnce(failing, vfs.ErrShortage)
		err := w.Open()
		if disk.Steps() < failing {
			return
		}
		if err != nil {
			parttest.WantError(t, err, vfs.ErrShortage)
			parttest.Must(t, w.Open())
		}
		w.commit("a=1")
		parttest.Must(t, w.wait())
		w.wantDurable("a=1")
	}
}

func TestVerifyFindsDamageToADurableCommit(t *testing.T) {
	w := open(t)
	w.commit("a=precious")
	parttest.Must(t, w.wait())
	parttest.Must(t, w.Verify())
	w.store.Damage(w.store.Files(files.Log)[0], "precious")
	parttest.WantError(t, w.Verify(), seal.ErrCorrupt)
}

func TestSyncsAndFlushesMayOverlapLaterCommits(t *testing.T) {
	w := open(t)
	var others sync.WaitGroup
	flushed := make(chan error, 1)
	flushed <- nil
	for round := range 50 {
		writes := fmt.Sprint("a=", round)
		w.commit(writes)
		others.Go(func() {
			if err := errors.Join(w.wait(), w.Verify()); err != nil {
				t.Error(err)
			}
		})
		parttest.Must(t, <-flushed)
		rotated, edit := w.Rotate(), w.store.Write(parttest.Rows(writes))
		others.Go(func() { flushed <- w.Retire(rotated, edit, round%3 > 0) })
		parttest.Must(t, w.Open())
	}
	w.commit("b=last")
	others.Wait()
	parttest.Must(t, errors.Join(<-flushed, w.wait()))
	w.wantDurable("a=49 b=last")
}
