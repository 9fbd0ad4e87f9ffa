package golden

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// upTo returns the content as it was after so many of its commits.
func (c goldenContent) upTo(commits uint64) goldenContent {
	c.commits = c.commits[:commits]
	return c
}

func TestGoldenHistoryReplays(t *testing.T) {
	t.Parallel()
	for version := 2; version <= lastGolden; version++ {
		s := storetest.In(t, copyGolden(t, version, "history"), drey.Options{})
		replica, last := goldenChanges.upTo(1).inMemory(t), uint64(1)
		for _, event := range storetest.EventsAfter(t, s.DB, last) {
			storetest.WantEqual(t, "the version", event.Version, last+1)
			storetest.WantEqual(t, "the time", event.Time.UTC(), storetest.Epoch)
			replica.MustUpdate(func(tx drey.Tx) { storetest.ApplyEvent(t, tx, event) })
			if event.Last {
				last++
				goldenChanges.wantSame(t, replica, goldenChanges.upTo(last).inMemory(t))
			}
		}
		storetest.WantEqual(t, "the last version", last, uint64(len(goldenChanges.commits)))
	}
}

func TestGoldenBackupsGoBack(t *testing.T) {
	t.Parallel()
	for version := 2; version <= lastGolden; version++ {
		backup := copyGolden(t, version, goldenBackup)
		for before := range goldenChanges.commits {
			dir, at := t.TempDir(), drey.Point{Version: uint64(before + 1)}
			storetest.Must(t, drey.RestoreBackup(t.Context(), backup, dir, at, &drey.Options{Now: new(storetest.Clock).Now}))
			goldenChanges.wantSame(t, storetest.In(t, dir, drey.Options{}), goldenChanges.upTo(at.Version).inMemory(t))
		}
	}
}

// A set that lacked these would hold later versions to nothing.
func TestGoldenSetHasWhatVersion2Added(t *testing.T) {
	load := func(name string) (*manifest.State, *tree.Tree) {
		dir := storetest.Need(files.OpenDir(vfs.Disk, filepath.Join(goldenDir(2), name), files.Limits{}))(t)
		t.Cleanup(func() { dir.Close() })
		state := storetest.Need((&manifest.File{Dir: dir, Key: goldenStores[name].options.EncryptionKey}).Load())(t)
		listing, _ := tree.List(dir, state.Tree)
		return state, listing.Tree()
	}
	for _, name := range []string{"fast", "best-encrypted"} {
		_, runs := load(name)
		packed := slices.ContainsFunc(runs.SortedTables(), func(t *table.Table) bool { return t.DictionaryBytes > 0 })
		storetest.WantEqual(t, name+" has a dictionary", packed, true)
	}
	carried, _ := load("carried")
	storetest.WantAtLeast(t, "bytes of carried rows", len(carried.Carried), 1)
	backup, _ := load(goldenBackup)
	storetest.WantAtLeast(t, "earlier backups", len(backup.Backups.Earlier), 1)
	wide := storetest.Need(os.ReadFile(filepath.Join(goldenDir(2), goldenWideDump)))(t)
	storetest.WantEqual(t, "the version of the wide dump", binary.LittleEndian.Uint32(wide[8:]), 2)
}
