package files_test

import (
	"testing"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestAShortageInASyncDoesNotStopTheFolder(t *testing.T) {
	for _, cause := range []error{vfs.ErrShortage, vfs.ErrNoSpace} {
		dir, disk := openDir(t)
		disk.FailOnce(disk.Steps()+1, cause)
		parttest.WantError(t, dir.Sync(), files.ErrSyncFailed, cause.Error())
		parttest.Must(t, dir.Sync())
	}
}

func TestABrokenSyncStopsTheFolderOnceAndForGood(t *testing.T) {
	dir, disk := openDir(t)
	stops := 0
	dir.OnStop = func(error) { stops++ }
	disk.FailOnce(disk.Steps()+1, faulty.ErrIO)
	parttest.WantError(t, dir.Sync(), faulty.ErrIO, "reopen the store")
	parttest.WantError(t, dir.SyncFailed(faulty.ErrPowerCut), files.ErrSyncFailed)
	parttest.WantError(t, dir.Sync(), faulty.ErrIO)
	_, err := dir.Create(files.Table)
	parttest.WantError(t, err, faulty.ErrIO)
	parttest.Equal(t, "stops", stops, 1)
}
