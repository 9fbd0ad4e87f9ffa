package version_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const manifestPath = parttest.Path + "/" + manifest.Name

// dropAll returns the edit that empties a store.
func dropAll(s *parttest.Store) version.Edit {
	return version.Edit{Moved: &version.Move{From: s.Current().Tree(), To: tree.New()}}
}

func dataFiles(s *parttest.Store) int { return len(s.Files(files.Table)) + len(s.Files(files.Values)) }

func TestAnEditIsDurableBeforeReadersSeeIt(t *testing.T) {
	s := parttest.New(t)
	var images []*faulty.Disk
	s.OnPublish = func() { images = append(images, parttest.Crashes(s.Disk)...) }
	s.Add("a=1 b=" + parttest.Large)
	parttest.Equal(t, "readers were told", len(images) > 0, true)
	for _, image := range images {
		parttest.Equal(t, "rows after a crash", parttest.Open(t, image).Contents(), "a=1 b="+parttest.Large)
	}
}

func TestACrashDuringAnEditLeavesOneVersionWithAllItsFiles(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=" + parttest.Large)
	filesOf := map[string]int{"a=" + parttest.Large: 2, "": 0}
	seen := map[string]bool{}
	for _, image := range parttest.CrashesDuring(s.Disk, func() {
		parttest.Must(t, s.Apply(dropAll(s)))
		s.Collect()
	}) {
		after := parttest.Open(t, image)
		seen[after.Contents()] = true
		parttest.Equal(t, "files", dataFiles(after), filesOf[after.Contents()])
	}
	parttest.Equal(t, "outcomes", len(seen), len(filesOf))
}

func TestAFileStaysOnlyWhileAVersionThatHasItIsPinned(t *testing.T) {
	s := parttest.New(t)
	parttest.Must(t, s.Apply(version.Edit{}))
	s.Add("a=" + parttest.Large)
	pinned, rows := s.Current().Number, s.Snapshot()
	parttest.Must(t, s.Apply(dropAll(s)))
	s.Pins = []uint64{pinned}
	s.Collect()
	parttest.Equal(t, "pinned rows", parttest.Read(t, rows), "a="+parttest.Large)
	s.Pins = []uint64{s.Current().Number, 0}
	s.Collect()
	parttest.Equal(t, "files with only older and newer versions pinned", dataFiles(s), 0)
}

func TestAFailedEditChangesNothingAndRemovesItsFiles(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=1")
	edit := s.Write(parttest.Rows("a=" + parttest.Large))
	parttest.FailAll(s.Disk, faulty.Rename, vfs.ErrShortage)
	parttest.WantError(t, s.Apply(edit), vfs.ErrShortage)
	parttest.Equal(t, "rows", s.Contents(), "a=1")
	parttest.Equal(t, "files", dataFiles(s), 1)
	s.Disk.SetHook(nil)
	s.Add("b=2")
	parttest.Equal(t, "rows once the shortage has passed", s.Contents(), "a=1 b=2")
}

func TestAnEditInDoubtKeepsItsFilesUntilAnotherSucceeds(t *testing.T) {
	s := parttest.New(t)
	edit := s.Write(parttest.Rows("a=" + parttest.Large))
	parttest.DoubtNextManifest(s.Disk, vfs.ErrNoSpace)
	parttest.WantError(t, s.Apply(edit), manifest.ErrInDoubt)
	s.Collect()
	parttest.Equal(t, "stale", s.Stale(), true)
	parttest.Equal(t, "rows", s.Contents(), "")
	parttest.Equal(t, "rows after a kill", parttest.Open(t, s.Disk.KillImage()).Contents(), "a="+parttest.Large)

	parttest.Must(t, s.Confirm())
	s.Collect()
	parttest.Equal(t, "stale", s.Stale(), false)
	parttest.Equal(t, "files", dataFiles(s), 0)
	for _, image := range parttest.Crashes(s.Disk) {
		parttest.Equal(t, "rows after a crash", parttest.Open(t, image).Contents(), "")
	}
}

func TestARemovalThatMeetsAShortageIsTriedAgain(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=1")
	parttest.Must(t, s.Apply(dropAll(s)))
	parttest.FailAll(s.Disk, faulty.Remove, vfs.ErrShortage)
	s.Collect()
	s.Disk.SetHook(nil)
	parttest.Equal(t, "files during the shortage", dataFiles(s), 1)
	s.Collect()
	parttest.Equal(t, "files after it", dataFiles(s), 0)
}

func TestAValueFileGoesWithItsLastHold(t *testing.T) {
	for _, listed := range []bool{false, true} {
		s := parttest.New(t)
		writer, err := blob.Create(s.Dir)
		parttest.Must(t, err)
		var holds version.Holds
		s.Values.Hold(s.Values.Add(writer.File), &holds)
		parttest.Must(t, writer.Finish())
		if listed {
			parttest.Must(t, s.Values.Record(holds))
		}
		parttest.Must(t, s.Apply(version.Edit{}))
		s.Collect()
		parttest.Equal(t, "files while held", dataFiles(s), 1)
		s.Values.Release(holds)
		s.Collect()
		parttest.Equal(t, "the file waits for a manifest", dataFiles(s) == 1 && s.Stale(), listed)
		parttest.Must(t, s.Apply(version.Edit{}))
		s.Collect()
		parttest.Equal(t, "files", dataFiles(s), 0)
	}
}

func TestPrepareRemovesOnlyWhatACrashLeft(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=1")
	s.Write(parttest.Rows("b=" + parttest.Large))
	parttest.Must(t, s.Disk.WriteFile(parttest.Path+"/notes.txt", nil))
	after := parttest.Open(t, s.Disk.KillImage())
	parttest.Equal(t, "files", dataFiles(after), 1)
	parttest.Equal(t, "a stranger's files", len(after.Files("txt")), 1)
	parttest.Equal(t, "rows", after.Contents(), "a=1")
}

func TestAMissingFileRefusesWritingUntilItIsBack(t *testing.T) {
	for _, kind := range []files.Kind{files.Table, files.Values} {
		s := parttest.New(t)
		s.Add("a=" + parttest.Large)
		path := s.Files(kind)[0]
		data, err := s.Disk.ReadFile(path)
		parttest.Must(t, err)
		parttest.Must(t, s.Disk.RemoveFile(path))

		copied, err := parttest.Load(t, s.Disk.KillImage(), parttest.Path)
		parttest.Must(t, err)
		parttest.WantError(t, copied.Prepare(), seal.ErrCorrupt, path)
		parttest.WantError(t, s.Apply(version.Edit{Cause: version.NewLog}), seal.ErrCorrupt, path)
		parttest.WantError(t, s.Verify(), seal.ErrCorrupt, path)
		parttest.WantError(t, s.Prepare(), seal.ErrCorrupt, path)
		parttest.Must(t, s.Disk.WriteFile(path, data))
		parttest.Must(t, s.Prepare())
		parttest.Must(t, s.Err())
	}
}

func TestVerifyTakesAShortageForNoFault(t *testing.T) {
	s := parttest.New(t)
	parttest.FailAll(s.Disk, faulty.List, vfs.ErrShortage)
	parttest.Must(t, s.Verify())
	parttest.Equal(t, "prepared", s.Prepared(), true)
}

func TestARemovedManifestIsWrittenAgain(t *testing.T) {
	s := parttest.New(t)
	s.Add("a=1")
	parttest.Must(t, s.Disk.RemoveFile(manifestPath))
	parttest.WantError(t, s.CheckManifest(), seal.ErrCorrupt, "missing")
	parttest.Must(t, s.Verify())
	parttest.Equal(t, "rows after a crash", parttest.Open(t, s.Disk.CrashImage(0)).Contents(), "a=1")
}

func TestLockRefusesAFolderThatIsInUseOrIsNoStore(t *testing.T) {
	s := parttest.New(t)
	_, err := version.Lock(parttest.At(s.Disk, parttest.Path), version.Read)
	parttest.WantError(t, err, vfs.ErrLocked)
	_, err = version.Lock(parttest.At(s.Disk, "/absent"), version.Write)
	parttest.WantError(t, err, fs.ErrNotExist)
	_, err = version.Lock(parttest.At(s.Disk, "/"), version.Create)
	parttest.Equal(t, "a stranger's folder is refused", strings.Contains(fmt.Sprint(err), "is not a store"), true)

	s.Add("a=1")
	s.Close()
	parttest.Must(t, s.Disk.RemoveFile(manifestPath))
	_, err = version.Lock(parttest.At(s.Disk, parttest.Path), version.Create)
	parttest.WantError(t, err, seal.ErrCorrupt, manifest.Name)
}

func TestCheckManifestFindsAnotherStoresManifestWithTheSameTables(t *testing.T) {
	s := parttest.New(t)
	foreign, err := parttest.New(t).Disk.ReadFile(manifestPath)
	parttest.Must(t, err)
	parttest.Must(t, s.Disk.WriteFile(manifestPath, foreign))
	parttest.WantError(t, s.CheckManifest(), seal.ErrCorrupt, "replaced")
}
