package machine

import (
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// withEveryKindOfFile returns a store with a table, a value file and a log.
func withEveryKindOfFile(t *testing.T, disk *faulty.Disk, tunings ...storetest.Tuning) *storetest.Store {
	s := storetest.On(t, disk, drey.Options{}, tunings...)
	storetest.Must(t, s.Put([]byte("large"), storetest.Noise(0, 100_000)))
	s.MustCompact()
	storetest.Put(t, s, "logged=1")
	return s
}

// The clock here is simulated, so this does not depend on the machine's speed.
func TestCommitsAreRefusedWithinASecondOfFilesGoing(t *testing.T) {
	for _, suffix := range []string{"", ".table", ".values"} {
		synctest.Test(t, func(t *testing.T) {
			disk := faulty.New(faulty.Options{})
			s := withEveryKindOfFile(t, disk)
			s.Damaged = true
			open := s.MustBegin(drey.Optimistic)
			storetest.Put(t, open, "begun=earlier")
			for _, path := range s.Paths(suffix) {
				storetest.Must(t, disk.RemoveFile(path))
			}
			time.Sleep(time.Second)
			err := s.Put([]byte("b"), nil)
			storetest.WantAllErrors(t, []error{err, open.Commit(), s.Sync(), s.Stats().BackgroundError}, drey.ErrCorrupt)
			storetest.WantMention(t, err, suffix, "missing")
		})
	}
}

// All that these two hold is in memory as well. Tools that tidy logs remove one.
func TestARemovedLogOrManifestIsWrittenAgain(t *testing.T) {
	for _, suffix := range []string{".log", ".manifest"} {
		synctest.Test(t, func(t *testing.T) {
			disk := faulty.New(faulty.Options{})
			s := withEveryKindOfFile(t, disk)
			storetest.Must(t, disk.RemoveFile(s.Paths(suffix)[0]))
			time.Sleep(time.Second)
			storetest.Put(t, s, "later=2")
			after := storetest.On(t, disk.CrashImage(0), drey.Options{})
			storetest.WantValue(t, after, "logged", "1")
			storetest.WantValue(t, after, "later", "2")
		})
	}
}

func TestCloseDoesNotReportARemovedLogThatItHasMadeUpFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faulty.New(faulty.Options{})
		s := withEveryKindOfFile(t, disk, func(c *engine.Config) { c.Manual = true })
		writer := s.MustBegin(drey.Write) // which holds up the flush
		storetest.Must(t, disk.RemoveFile(s.Paths(".log")[0]))
		time.Sleep(time.Second)
		storetest.Need(s.Step())(t)
		storetest.WantError(t, s.Stats().BackgroundError, drey.ErrCorrupt)
		writer.Rollback()
		s.Reopen()
		storetest.WantValue(t, s, "logged", "1")
	})
}

func TestACommitIsRefusedIfItsOwnFilesHaveGone(t *testing.T) {
	for suffix, valueBytes := range map[string]int{".table": 10, ".values": 500} {
		disk := faulty.New(faulty.Options{})
		s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny)
		tx := s.MustBegin(drey.Write)
		storetest.PutNumbered(t, tx, 1500/valueBytes, valueBytes)
		path := s.Paths(suffix)[0]
		storetest.Must(t, disk.RemoveFile(path))
		storetest.WantMention(t, tx.Commit(), filepath.Base(path), "missing")
		s.Reopen()
		s.WantRows("")
	}
}

func TestAnIncompleteCopyTakesNoWrite(t *testing.T) {
	spoilers := map[string]func(*faulty.Disk, string) error{
		"missing": (*faulty.Disk).RemoveFile,
		"short":   func(disk *faulty.Disk, path string) error { return disk.TruncateFile(path, 10) },
	}
	for how, spoil := range spoilers {
		for _, suffix := range []string{".table", ".values"} {
			t.Run(how+suffix, func(t *testing.T) {
				disk := faulty.New(faulty.Options{})
				s := withEveryKindOfFile(t, disk, storetest.Manual)
				path, live := s.Paths(suffix)[0], disk.KillImage()
				storetest.Must(t, s.Close())
				whole := s.ReadFile(path)

				// A copy of a live store is recovered, and so written to, by Open.
				storetest.Must(t, spoil(live, path))
				s.Disk.FS = live
				err := storetest.ErrorOf(s.OpenWith(s.Options))
				storetest.WantError(t, err, drey.ErrCorrupt)
				storetest.WantMention(t, err, filepath.Base(path))

				storetest.Must(t, errors.Join(spoil(disk, path), disk.WriteFile(filepath.Join(s.Dir, "000099-00000000.table"), nil)))
				s.Disk.FS = disk
				s.Open()
				files := len(s.Paths(""))
				for _, err := range []error{s.Put([]byte("b"), nil), s.Optimistic(storetest.Increment([]byte("b"))), s.Compact(t.Context())} {
					storetest.WantError(t, err, drey.ErrCorrupt)
					storetest.WantMention(t, err, filepath.Base(path))
				}
				storetest.WantEqual(t, "files, with one that the manifest lacks", len(s.Paths("")), files)

				storetest.Must(t, disk.WriteFile(path, whole))
				storetest.Put(t, s, "b=2")
				storetest.Must(t, s.Stats().BackgroundError)
			})
		}
	}
}

func TestOpenLooksAtNoFileButTheManifest(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	s := withEveryKindOfFile(t, disk, storetest.Manual)
	storetest.Must(t, s.Close())
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.List || files.IsOwn(filepath.Base(op.Path)) {
			t.Errorf("Open did %s %s", op.Kind, op.Path)
		}
		return nil
	})
	s.Open()
	disk.SetHook(nil)
}
