package manifest_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const path = "/" + manifest.Name

func open(t *testing.T, disk *faulty.Disk) *manifest.File {
	dir, err := files.OpenDir(disk, "/", files.Limits{})
	parttest.Must(t, err)
	t.Cleanup(dir.Close)
	return &manifest.File{Dir: dir}
}

// saved returns a manifest whose seed is 1, on a new disk.
func saved(t *testing.T) (*manifest.File, *faulty.Disk) {
	disk := faulty.New(faulty.Options{})
	f := open(t, disk)
	parttest.Must(t, f.Save(&manifest.State{Seed: 1}))
	return f, disk
}

func seedOn(t *testing.T, disk *faulty.Disk) uint64 {
	t.Helper()
	state, err := open(t, disk).Load()
	parttest.Must(t, err)
	return state.Seed
}

func TestAManifestThatSomebodyReplacedIsNeverOverwritten(t *testing.T) {
	f, disk := saved(t)
	older, err := disk.ReadFile(path)
	parttest.Must(t, err)
	parttest.Must(t, f.Save(&manifest.State{Seed: 2}))
	parttest.Must(t, disk.WriteFile(path, older))
	parttest.WantError(t, f.Save(&manifest.State{Seed: 3}), seal.ErrCorrupt, "replaced")
	parttest.Equal(t, "the manifest", seedOn(t, disk), 1)
}

func TestAMissingOrDamagedManifestIsWrittenAgain(t *testing.T) {
	f, disk := saved(t)
	for _, spoil := range []func() error{func() error { return disk.RemoveFile(path) }, func() error { return disk.TruncateFile(path, 5) }} {
		parttest.Must(t, spoil())
		parttest.WantError(t, f.CheckIdentity(), fs.ErrNotExist)
		parttest.Must(t, f.Save(&manifest.State{Seed: 2}))
		parttest.Equal(t, "the manifest", seedOn(t, disk), 2)
	}
}

func TestAFailedSaveLeavesTheOldManifestUnlessItIsInDoubt(t *testing.T) {
	for _, cause := range []error{vfs.ErrShortage, vfs.ErrNoSpace, faulty.ErrIO} {
		doubts := 0
		for step := 1; ; step++ {
			f, disk := saved(t)
			failing := disk.Steps() + step
			disk.FailOnce(failing, cause)
			err := f.Save(&manifest.State{Seed: 2})
			if disk.Steps() < failing {
				break
			}
			inDoubt := errors.Is(err, manifest.ErrInDoubt)
			if inDoubt {
				doubts++
			}
			for _, image := range parttest.Crashes(disk) {
				if isNew := seedOn(t, image) == 2; !inDoubt && isNew != (err == nil) {
					t.Fatalf("step %d gave %v, and the manifest is new: %t", step, err, isNew)
				}
			}
			if vfs.IsTransient(cause) {
				parttest.Must(t, f.Save(&manifest.State{Seed: 3}))
				parttest.Equal(t, "the manifest once the shortage has passed", seedOn(t, disk.CrashImage(0)), 3)
			}
		}
		parttest.Equal(t, "some save was in doubt", doubts > 0, true)
	}
}

func TestAFailedRenameIsNotTakenForAReplacedManifest(t *testing.T) {
	f, disk := saved(t)
	parttest.FailAll(disk, faulty.Rename, faulty.ErrIO)
	parttest.WantError(t, f.Save(&manifest.State{Seed: 2}), manifest.ErrInDoubt)
	parttest.Must(t, f.CheckIdentity())
}
