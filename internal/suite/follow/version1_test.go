package follow

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
)

func TestFollowingAStoreOfVersion1(t *testing.T) {
	t.Parallel()
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		dir, options := v.Unpack(t), v.Options()
		options.Follow = true
		follower := storetest.In(t, dir, options, enginetest.Tiny)
		tx := follower.MustBegin(drey.Read)
		writer := storetest.In(t, dir, v.Options())
		want, _ := stateOf(t, writer)
		storetest.Put(t, writer, "new=1")
		writer.MustCompact()
		storetest.WantEqual(t, "keys that differ", len(storetest.StateOf(t, tx).Differences(want)), 0)
		pair{T: t, writer: writer, follower: follower}.wantCaughtUp()
	}, enginetest.Closed, enginetest.Killed)
}

// The writer is played by its lock, and by the files that the real one left.
func TestAWriterOfTheEarlierReleaseIsRefused(t *testing.T) {
	t.Parallel()
	v := storetest.Version1{Version1: enginetest.Version1Stores()[0], Stage: enginetest.Closed}
	dir, options := v.Unpack(t), v.Options()
	options.Follow = true
	writer := storetest.Need(vfs.Disk.OpenFolder(dir))(t)
	defer writer.Close()
	storetest.Must(t, writer.Lock(false))
	follower := storetest.In(t, dir, options, storetest.Manual)
	follower.Damaged = true // so that it is not checked at the end
	storetest.Must(t, follower.Sync())

	for name, data := range v.Files[enginetest.Killed] {
		if _, kept := v.Files[enginetest.Closed][name]; !kept || name == "drey.manifest" {
			storetest.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
	}
	for _, err := range []error{follower.Sync(), follower.Check(t.Context()), storetest.ErrorOf(drey.Open(dir, &options))} {
		storetest.WantError(t, err, drey.ErrLocked)
		storetest.WantMention(t, err, "earlier release")
	}
}
