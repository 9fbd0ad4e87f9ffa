package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/check"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const target = "/backup"

// backUp copies a store's runs, and a memtable above them, to a disk.
func backUp(t *testing.T, s *parttest.Store, active memtable.Snapshot, to *faulty.Disk, link bool) error {
	pins := 0
	source := backup.Source{Set: s.Set, Sizes: parttest.Sizes, FinishValues: func() error { return nil }, Now: time.Now}
	source.Pin = func() (snapshot.Snapshot, func()) {
		rows := s.Snapshot()
		rows.Active = active
		pins++
		return *rows, func() { pins-- }
	}
	err := backup.Run(t.Context(), source, parttest.At(to, target), link)
	parttest.Equal(t, "pins left", pins, 0)
	return err
}

// restored returns the rows of the backup on a disk, which it leaves as it is.
func restored(t *testing.T, disk *faulty.Disk) string {
	t.Helper()
	s, err := parttest.Load(t, disk.KillImage(), target)
	parttest.Must(t, err)
	parttest.Must(t, s.Prepare())
	parttest.Must(t, check.Run(t.Context(), s.Dir, s.Current(), s.Snapshot()))
	return s.Contents()
}

var (
	nothing = memtable.Snapshot{}
	oldRows = "a=1 b=" + parttest.Large
)

// backedUp returns a store with oldRows, and another disk with its backup.
func backedUp(t *testing.T) (*parttest.Store, *faulty.Disk) {
	s, to := parttest.New(t), faulty.New(faulty.Options{})
	s.Add(oldRows)
	parttest.Must(t, backUp(t, s, nothing, to, false))
	return s, to
}

func TestABackupHasTheRunsAndTheMemtableAndOnlyReadsTheSource(t *testing.T) {
	s, to := backedUp(t)
	before := s.Disk.KillImage()
	parttest.Must(t, backUp(t, s, parttest.Memtable(parttest.Rows("a c="+parttest.Large)), to, false))
	parttest.Equal(t, "rows", restored(t, to.CrashImage(0)), "b="+parttest.Large+" c="+parttest.Large)
	parttest.Equal(t, "the source is unchanged", parttest.SameFiles(t, before, s.Disk, parttest.Path), true)
}

func TestFilesThatTheTargetHasOrCanLinkAreNotCopied(t *testing.T) {
	s, to := backedUp(t)
	for link, disk := range map[bool]*faulty.Disk{false: to, true: s.Disk} {
		disk.SetHook(func(op faulty.Op) error {
			if op.Kind == faulty.Create && !strings.HasSuffix(op.Path, manifest.NextName) {
				t.Errorf("%s was made", op.Path)
			}
			return nil
		})
		parttest.Must(t, backUp(t, s, nothing, disk, link))
		parttest.Equal(t, "rows", restored(t, disk), oldRows)
	}
}

func TestAnInterruptedFirstBackupDoesNotOpenAndCanBeRunAgain(t *testing.T) {
	s, _ := backedUp(t)
	to, refused := faulty.New(faulty.Options{}), 0
	for _, image := range parttest.CrashesDuring(to, func() { parttest.Must(t, backUp(t, s, nothing, to, false)) }) {
		if _, err := image.ReadFile(target + "/" + manifest.Name); err == nil {
			if opened, err := parttest.Load(t, image.KillImage(), target); err != nil {
				parttest.WantError(t, err, seal.ErrCorrupt, "interrupted")
				refused++
			} else {
				parttest.Equal(t, "rows of a backup that opens", opened.Contents(), oldRows)
			}
		}
		parttest.Must(t, backUp(t, s, nothing, image, false))
		parttest.Equal(t, "rows", restored(t, image), oldRows)
	}
	parttest.Equal(t, "some were incomplete", refused > 0, true)
}

// replaceRows gives a store new rows in files that no backup has.
func replaceRows(t *testing.T, s *parttest.Store) string {
	parttest.Must(t, s.Apply(version.Edit{Moved: &version.Move{From: s.Current().Tree(), To: tree.New()}}))
	s.Collect()
	s.Add("c=fresh d=" + parttest.Large)
	return s.Contents()
}

func TestACrashOrAFailureLeavesTheOldBackupOrTheNew(t *testing.T) {
	s, first := backedUp(t)
	newRows := replaceRows(t, s)
	to := first.KillImage()
	images := parttest.CrashesDuring(to, func() { parttest.Must(t, backUp(t, s, nothing, to, false)) })
	for step := range to.Steps() {
		failing := first.KillImage()
		failing.FailOnce(step+1, faulty.ErrIO)
		err := backUp(t, s, nothing, failing, false)
		failing.Heal()
		if err == nil {
			parttest.Equal(t, "rows after a success", restored(t, failing.CrashImage(0)), newRows)
		}
		images = append(images, failing.CrashImage(0), failing.CrashImage(1))
	}
	for _, image := range images {
		if got := restored(t, image); got != oldRows && got != newRows {
			t.Fatalf("the backup holds %q", got)
		}
	}
	parttest.Must(t, s.Dir.Stopped())
	names, err := to.List(target)
	parttest.Must(t, err)
	parttest.Equal(t, "files of the new backup", len(names), 3)
}

func TestDamageToTheSourceDoesNotReplaceAGoodBackup(t *testing.T) {
	for kind, text := range map[files.Kind]string{files.Table: "fresh", files.Values: parttest.Large} {
		s, to := backedUp(t)
		replaceRows(t, s)
		s.Damage(s.Files(kind)[0], text)
		parttest.WantError(t, backUp(t, s, nothing, to, false), seal.ErrCorrupt)
		parttest.Equal(t, "rows", restored(t, to), oldRows)
	}
}

func TestARowThatWasAlteredInMemoryIsNeitherCopiedNorDumped(t *testing.T) {
	s, to := backedUp(t)
	active := parttest.Memtable(parttest.Rows("balance=100"))
	parttest.Alter(t, active, "balance")
	parttest.WantError(t, backUp(t, s, active, to, false), memtable.ErrAltered)
	_, readErr, writeErr := backup.Dump(&snapshot.Snapshot{Active: active}, io.Discard)
	parttest.WantError(t, readErr, memtable.ErrAltered)
	parttest.Must(t, writeErr)
}

func TestOnlyAnUnchangedBackupOfTheSameStoreIsReplaced(t *testing.T) {
	s, to := backedUp(t)
	parttest.Equal(t, "another store is refused", strings.Contains(fmt.Sprint(backUp(t, parttest.New(t), nothing, to, false)), "another store"), true)
	written, err := parttest.Load(t, to, target)
	parttest.Must(t, err)
	parttest.Must(t, written.Apply(version.Edit{Cause: version.NewLog}))
	written.Close()
	parttest.Equal(t, "a changed backup is refused", strings.Contains(fmt.Sprint(backUp(t, s, nothing, to, false)), "written to since"), true)
}

func TestADumpHasTheLiveKeysOfEachBucketInOrder(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=1 b=" + parttest.Large)
	rows := s.Snapshot()
	rows.Active = parttest.Memtable(parttest.Rows("a"), parttest.NewBucket(catalog.Root, "child", 2), parttest.RowsIn(2, "c=3"))
	var got, want bytes.Buffer
	written, readErr, writeErr := backup.Dump(rows, &got)
	parttest.Must(t, errors.Join(readErr, writeErr))
	parttest.Equal(t, "bytes written", written, int64(got.Len()))

	out := stream.NewEncoder(&want, stream.Narrow)
	key := func(name, value string) error {
		return errors.Join(out.Add(stream.Record{Kind: stream.Key, Name: []byte(name), ValueBytes: int64(len(value)), Expiry: row.Never}), out.Value([]byte(value)))
	}
	parttest.Must(t, errors.Join(key("b", parttest.Large), out.Add(stream.Record{Kind: stream.Enter, Name: []byte("child")}),
		key("c", "3"), out.Add(stream.Record{Kind: stream.Leave}), out.Finish()))
	parttest.Equal(t, "the stream", got.String(), want.String())
}

func TestADumpTellsItsWritersFailureFromTheStores(t *testing.T) {
	reader, writer := io.Pipe()
	parttest.Must(t, reader.Close())
	_, readErr, writeErr := backup.Dump(&snapshot.Snapshot{Active: parttest.Memtable(parttest.Rows("a=1"))}, writer)
	parttest.Must(t, readErr)
	parttest.WantError(t, writeErr, io.ErrClosedPipe)
}

func TestAShortageDoesNotLetADamagedFileReplaceItsGoodCopy(t *testing.T) {
	s, to := backedUp(t)
	s.Damage(s.Files(files.Values)[0], parttest.Large)
	to.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Stat && strings.HasSuffix(op.Path, ".values") {
			return vfs.ErrShortage
		}
		return nil
	})
	err := backUp(t, s, nothing, to, false)
	parttest.Equal(t, "rows", restored(t, to), oldRows)
	parttest.WantError(t, err, vfs.ErrShortage)
}
