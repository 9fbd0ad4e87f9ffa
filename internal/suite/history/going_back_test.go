package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

const folder = "/backup"

// A past is a store, and how it was after each commit.
type past struct {
	kept
	states map[uint64]storetest.State
	times  map[uint64]time.Time
	copies *int
}

func newPast(s kept) past {
	return past{s, map[uint64]storetest.State{}, map[uint64]time.Time{}, new(int)}
}

// live makes commits of several kinds, each some time after the last.
func (p past) live(commits int, apart time.Duration) {
	for range commits {
		p.Clock.Advance(apart)
		i := len(p.states)
		p.MustUpdate(func(tx drey.Tx) {
			b := storetest.CreatePath(p.t, tx, fmt.Sprint(i%3, "/inner"))
			storetest.Must(p.t, b.Put(storetest.Numbered(i%5), storetest.Noise(i, []int{10, 150, 900}[i%3])))
			storetest.Must(p.t, b.PutTTL([]byte("lapsing"), nil, 1000*time.Hour))
			storetest.Need(tx.NextSequence())(p.t)
			switch i % 7 {
			case 3:
				storetest.Must(p.t, tx.DeleteBucket("moved"))
				storetest.Must(p.t, tx.MoveBucket(fmt.Sprint(i%3), storetest.Need(tx.CreateBucket("moved"))(p.t)))
			case 4:
				storetest.PutNumbered(p.t, tx, 50, 20)
			case 5:
				storetest.Must(p.t, tx.DeleteRange(drey.Range{Start: storetest.Numbered(3)}))
				storetest.Must(p.t, tx.Delete(storetest.Numbered(1)))
			}
		})
		p.states[p.version()], p.times[p.version()] = stateOf(p.t, p.DB), p.Clock.Now()
	}
}

func (p past) backUp() {
	p.t.Helper()
	p.Settle()
	storetest.Must(p.t, p.Backup(p.t.Context(), folder))
}

func (p past) open(dir string, readOnly bool) *storetest.Store {
	p.t.Helper()
	other := &storetest.Store{T: p.t, Dir: dir, Disk: p.Disk, Options: p.Options, Tunings: p.Tunings}
	other.Options.ReadOnly = readOnly
	other.Open()
	return other
}

// restore returns a new store for the caller to close.
func (p past) restore(at drey.Point) *storetest.Store {
	p.t.Helper()
	*p.copies++
	dir := fmt.Sprint("/restored", *p.copies)
	storetest.Must(p.t, p.RestoreBackup(folder, dir, at))
	return p.open(dir, false)
}

func (p past) wantRestores(at drey.Point, version uint64) {
	p.t.Helper()
	restored := p.restore(at)
	storetest.WantEqual(p.t, fmt.Sprint("the version at ", at), storetest.VersionOf(p.t, restored.DB), version)
	wantState(p.t, restored.DB, p.states[version])
	storetest.Must(p.t, restored.Check(p.t.Context()))
	storetest.Must(p.t, restored.Close())
}

func (p past) wantRefuses(at drey.Point) {
	p.t.Helper()
	storetest.WantError(p.t, p.RestoreBackup(folder, "/refused", at), drey.ErrHistoryGone)
	storetest.WantError(p.t, storetest.ErrorOf(p.Disk.OpenFolder("/refused")), os.ErrNotExist)
}

// spans checks the folder, and spells its spans as "[1 5] [9 9]".
func (p past) spans() (spelled string) {
	p.t.Helper()
	backup := p.open(folder, true)
	defer backup.Close()
	storetest.Must(p.t, backup.Check(p.t.Context()))
	for _, span := range backup.RestoreSpans() {
		spelled += fmt.Sprint([]uint64{span.First.Version, span.Last.Version})
	}
	return spelled
}

func TestABackupRestoresEveryCommitSinceTheStoreWasEmpty(t *testing.T) {
	p := newPast(keep(t, storetest.Tiny(t, drey.Options{EncryptionKey: storetest.SecretKey})))
	p.live(8, time.Second)
	p.backUp()
	storetest.WantEqual(t, "the spans", p.spans(), "[0 8]")
	for version := range uint64(8) {
		p.wantRestores(drey.Point{Version: version + 1}, version+1)
	}
	p.wantRestores(drey.Point{}, 8)
	p.wantRestores(drey.Point{Time: p.times[4]}, 4)
	p.wantRestores(drey.Point{Time: p.times[4].Add(-1)}, 3)
	p.wantRestores(drey.Point{Time: p.times[8].Add(time.Hour)}, 8)
	p.wantRefuses(drey.Point{Time: p.times[1].Add(-1)})
	storetest.WantMention(t, p.RestoreBackup(folder, "/refused", drey.Point{Version: 9}), "not got as far")
	storetest.WantEqual(t, "spans of a store that is no backup", len(p.RestoreSpans()), 0)
}

func TestABackupKeepsItsPeriodAndNoMore(t *testing.T) {
	p := newPast(newKept(t))
	var most int64
	for round := range 24 {
		p.live(2, 8*time.Minute)
		p.backUp()
		backup := p.open(folder, true)
		spans := backup.RestoreSpans()
		most = max(most, backup.DiskBytes()/backup.Stats().DiskBytes)
		storetest.Must(t, backup.Close())
		storetest.WantEqual(t, "spans", len(spans), 1)
		if reach := p.Clock.Now().Sub(spans[0].First.Time); round > 4 && (reach < time.Hour || reach > 5*time.Hour/2) {
			t.Fatalf("with an hour of history, the backup goes back %v", reach)
		}
	}
	storetest.WantAtMost(t, "the folder's size over its newest backup's", most, 3)
	for version := uint64(41); version <= 48; version++ {
		p.wantRestores(drey.Point{Time: p.times[version].Add(time.Minute)}, version)
	}
	p.wantRefuses(drey.Point{Version: 20})

	p.Clock.Advance(2 * time.Hour)
	p.backUp()
	storetest.WantEqual(t, "the spans of an idle store", p.spans(), "[48 48]")
	backup := p.open(folder, true)
	defer backup.Close()
	storetest.WantEqual(t, "bytes that are not the newest backup's", backup.DiskBytes()-backup.Stats().DiskBytes, 0)
}

// A backup numbers the files that it writes after the store's, as the store does its next.
func TestFilesOfTwoBackupsMayHaveTheSameNumber(t *testing.T) {
	roomy := func(c *engine.Config) { c.Files.CacheBytes = 1 << 20 }
	p := newPast(kept{storetest.Tiny(t, drey.Options{EncryptionKey: storetest.SecretKey}, roomy), t})
	p.live(2, time.Second)
	keep(t, p.Store)
	p.live(1, time.Second)
	storetest.Must(t, p.Backup(t.Context(), folder))
	p.live(2, time.Second)
	storetest.Must(t, p.Backup(t.Context(), folder))
	backup := p.open(folder, true)
	for range 2 { // since a block is cached at its second read
		wantState(t, backup.DB, p.states[5])
		storetest.EventsAfter(t, backup.DB, 2)
	}
	storetest.Must(t, errors.Join(backup.Check(t.Context()), backup.Close()))
	p.wantRestores(drey.Point{Version: 4}, 4)
}

func TestAHoleIsReported(t *testing.T) {
	p := newPast(kept{storetest.Tiny(t, drey.Options{}), t})
	p.live(2, time.Second)
	p.backUp()
	p.wantRefuses(drey.Point{Version: 1})
	keep(t, p.Store)
	p.live(2, time.Second)
	p.backUp()
	storetest.Must(t, p.SetHistory(0))
	p.live(1, time.Second)
	keep(t, p.Store)
	p.live(1, time.Second)
	p.backUp()
	p.live(2, time.Second)
	p.backUp()

	storetest.WantEqual(t, "the spans", p.spans(), "[2 4][6 8]")
	for _, version := range []uint64{2, 3, 4, 6, 7} {
		p.wantRestores(drey.Point{Version: version}, version)
		p.wantRestores(drey.Point{Time: p.times[version]}, version)
	}
	p.wantRefuses(drey.Point{Version: 5})
	p.wantRefuses(drey.Point{Time: p.times[5]})
	storetest.WantMention(t, p.RestoreBackup(folder, "/refused", drey.Point{Version: 5}), "hole", "version 4", "version 6")
}

func TestBackupsAfterHolesDoNotPushOutThoseBefore(t *testing.T) {
	p := newPast(newKept(t))
	p.live(3, time.Second)
	p.backUp()
	for range 9 {
		storetest.Must(t, p.SetHistory(0))
		storetest.Put(t, p, "unrecorded=1")
		keep(t, p.Store)
		storetest.Must(t, p.Backup(t.Context(), folder))
	}
	storetest.WantEqual(t, "the spans", p.spans(), "[0 3][7 7][8 8][9 9][10 10][11 11][12 12]")
	p.wantRestores(drey.Point{Version: 2}, 2)
}

// This is the procedure of docs/operations.md.
func TestRestoringAndBackingUpAgain(t *testing.T) {
	for _, point := range []uint64{3, 5} {
		p := newPast(newKept(t))
		p.live(5, time.Second)
		p.backUp()
		p.Clock.Advance(time.Second)
		next := p
		next.Store = p.restore(drey.Point{Version: point})
		next.Clock.Advance(6 * time.Second)
		next.Options.Now = next.Clock.Now
		next.Reopen()
		next.backUp()
		storetest.WantMention(t, p.Backup(t.Context(), folder), "another store")
		next.live(3, time.Second)
		next.backUp()

		last := next.version()
		storetest.WantAtLeast(t, "the versions that were skipped", int64(last-5), 1_000_000_000)
		storetest.WantEqual(t, "the events since the restore", storetest.EventsAfter(t, next.DB, point)[0].Version, last-2)
		next.wantGone(6)
		storetest.WantEqual(t, "the spans", p.spans(), map[uint64]string{3: fmt.Sprintf("[0 5][3 %d]", last), 5: fmt.Sprintf("[0 %d]", last)}[point])
		for _, version := range slices.Sorted(maps.Keys(p.states)) {
			p.wantRestores(drey.Point{Time: p.times[version]}, version)
		}
		p.wantRestores(drey.Point{Version: 4}, 4)
		p.wantRefuses(drey.Point{Version: 6})
		storetest.Must(t, next.Close())
	}
}

func TestTwoRestoresOfABackupShareNoLaterVersion(t *testing.T) {
	p := newPast(newKept(t))
	p.live(2, time.Second)
	p.backUp()
	first := kept{p.restore(drey.Point{Version: 1}), t}
	defer first.Close()
	first.wantGone(2) // which is the original's
	storetest.Put(t, first, "first=1")

	time.Sleep(20 * time.Millisecond) // for a coarse clock
	second := kept{p.restore(drey.Point{Version: 1}), t}
	defer second.Close()
	storetest.Put(t, second, "second=1")
	storetest.Put(t, second, "second=2")
	second.wantGone(first.version())
}

func TestATrialRestoreCannotTakeOverAFolderThatHasGoneOn(t *testing.T) {
	p := newPast(newKept(t))
	p.live(1, time.Second)
	p.backUp()
	trial := p.restore(drey.Point{})
	defer trial.Close()
	p.live(1, time.Second)
	p.backUp()
	storetest.WantMention(t, trial.Backup(t.Context(), folder), "another store")
	storetest.Must(t, trial.Backup(t.Context(), "/other"))
}

// A copy of a closed store goes on under the same identity, as after a crash that took back commits.
func TestCommitsWithTheSameVersionsAreNotMistakenForEachOther(t *testing.T) {
	p := newPast(kept{storetest.Tiny(t, drey.Options{}), t})
	p.live(1, time.Second)
	keep(t, p.Store)
	storetest.Must(t, p.Close())
	files := map[string][]byte{}
	for _, path := range p.Paths("") {
		files[path] = p.ReadFile(path)
	}
	p.Open()
	p.live(1, time.Second)
	p.backUp()
	storetest.Must(t, p.Close())
	for _, path := range p.Paths("") {
		storetest.Must(t, p.FS().Remove(path))
	}
	for path, data := range files {
		storetest.Must(t, p.FS().WriteFile(path, data))
	}
	p.Open()
	p.live(3, time.Second)
	p.backUp()
	p.wantRefuses(drey.Point{Version: 3})
}

func TestEarlierBackupsOutlastTheFolderBeingOpened(t *testing.T) {
	p := newPast(kept{storetest.Tiny(t, drey.Options{}), t})
	p.live(5, time.Second)
	keep(t, p.Store)
	p.backUp()
	p.live(3, time.Second)
	p.backUp()
	opened := p.open(folder, false)
	opened.MustCompact()
	storetest.Must(t, opened.Close())
	p.wantRestores(drey.Point{Version: 6}, 6)

	opened.Open()
	storetest.Put(t, opened, "written=1")
	storetest.Must(t, opened.Close())
	storetest.WantMention(t, p.RestoreBackup(folder, "/refused", drey.Point{}), "written to since")
	opened = p.open(folder, true)
	defer opened.Close()
	storetest.WantEqual(t, "bytes that are left of earlier backups", opened.DiskBytes()-opened.Stats().DiskBytes, 0)
}

func TestAValueOfAnySizeIsReplayed(t *testing.T) {
	p := newPast(newKept(t))
	value := storetest.Noise(1, 3*enginetest.WholeBytes)
	p.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.PutStaged([]byte("huge"), storetest.Stage(t, p.DB, value))) })
	storetest.Must(t, p.Delete([]byte("huge")))
	p.backUp()
	restored := p.restore(drey.Point{Version: 1})
	defer restored.Close()
	restored.MustView(func(tx drey.Tx) {
		var got bytes.Buffer
		storetest.Need(got.ReadFrom(storetest.Need(tx.Reader([]byte("huge")))(t)))(t)
		storetest.WantEqual(t, "the value is whole", bytes.Equal(got.Bytes(), value), true)
	})
}

func TestDamageToAnEarlierBackupIsFound(t *testing.T) {
	p := newPast(kept{storetest.Tiny(t, drey.Options{}), t})
	storetest.Put(t, p, "a=only-in-the-first")
	keep(t, p.Store)
	p.backUp()
	storetest.Put(t, p, "a=2")
	storetest.Put(t, p, "a=3")
	p.MustCompact()
	p.backUp()
	backup := p.open(folder, true)
	defer func() { storetest.Must(t, backup.Close()) }()
	backup.Spoil([]byte("only-in-the-first"))
	backup.Open()
	storetest.WantMention(t, backup.Check(t.Context()), "earlier backup")
	storetest.WantError(t, p.RestoreBackup(folder, "/half", drey.Point{Version: 2}), drey.ErrCorrupt)
	half := storetest.Store{Dir: "/half", Disk: p.Disk}
	storetest.WantMention(t, storetest.ErrorOf(half.OpenWith(p.Options)), "interrupted")
	storetest.Must(t, p.RestoreBackup(folder, "/half", drey.Point{}))
}

func TestRestoreBackupRefusesWhatItCannotDo(t *testing.T) {
	options := &drey.Options{EncryptionKey: storetest.SecretKey}
	s := storetest.OnDisk(t, *options)
	storetest.Put(t, s, "a=1")
	backup, fresh := t.TempDir(), filepath.Join(t.TempDir(), "new")
	storetest.Must(t, s.Backup(t.Context(), backup))
	storetest.Must(t, s.Close())
	before := storetest.Fingerprint(t, backup)
	restore := func(from, to string, at drey.Point, options *drey.Options) error {
		return drey.RestoreBackup(t.Context(), from, to, at, options)
	}
	storetest.WantMention(t, restore(backup, fresh, drey.Point{Version: 1, Time: time.Now()}, options), "one at most")
	storetest.WantMention(t, restore(backup, fresh, drey.Point{}, &drey.Options{InMemory: true}), "InMemory")
	storetest.WantMention(t, restore(backup, s.Dir, drey.Point{}, options), "holds a store already")
	storetest.WantMention(t, restore(s.Dir, fresh, drey.Point{}, options), "in its own right")
	storetest.WantMention(t, restore(backup, backup, drey.Point{}, options), "outside it")
	storetest.WantMention(t, restore(backup, filepath.Join(backup, "in"), drey.Point{}, options), "outside it")
	storetest.WantError(t, restore(backup, fresh, drey.Point{}, nil), drey.ErrWrongKey)
	storetest.WantError(t, restore(fresh, t.TempDir(), drey.Point{}, options), os.ErrNotExist)
	storetest.WantError(t, drey.RestoreBackup(storetest.Ended(), backup, fresh, drey.Point{}, options), context.Canceled)
	storetest.Must(t, restore(backup, fresh, drey.Point{}, options))
	storetest.WantUntouched(t, backup, before)
	storetest.In(t, fresh, *options).WantRows("a=1")
}

func TestABackupOfFormat1RestoresAndIsNoBaseForHistory(t *testing.T) {
	old := enginetest.Version1Stores()[0]
	v := storetest.Version1{Version1: old, Stage: enginetest.Backup}
	backup, fresh, options := v.Unpack(t), t.TempDir(), v.Options()
	storetest.WantError(t, drey.RestoreBackup(t.Context(), backup, fresh, drey.Point{Time: time.Now()}, &options), drey.ErrHistoryGone)
	storetest.Must(t, drey.RestoreBackup(t.Context(), backup, fresh, drey.Point{}, &options))
	restored := storetest.In(t, fresh, options)
	restored.MustView(func(tx drey.Tx) {
		storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), len(old.Rows[enginetest.Backup]))
	})

	// The store has the same version as its older backup, and other rows.
	v.Stage = enginetest.Closed
	s := keep(t, storetest.In(t, v.Unpack(t), options))
	storetest.Put(t, s, "a=1 b=2")
	storetest.Must(t, s.Backup(t.Context(), backup))
	storetest.WantError(t, drey.RestoreBackup(t.Context(), backup, t.TempDir(), drey.Point{Version: 2}, &options), drey.ErrHistoryGone)
}
