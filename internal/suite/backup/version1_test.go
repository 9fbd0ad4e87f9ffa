package backup

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// writeAmongOldKeys leaves a new table, whose values a dictionary can pack.
func writeAmongOldKeys(t *testing.T, db *drey.DB) {
	storetest.Must(t, db.Update(func(tx drey.Tx) error {
		for i := range 150 {
			storetest.Must(t, tx.Put(fmt.Appendf(nil, "key/%03d", i/2+i%2*100), fmt.Appendf(nil, "the row that has the number %d and no more than that", i)))
		}
		return nil
	}))
}

func packSmallTables(c *engine.Config) { c.MinPackedBytes = 32 << 10 }

func TestBackupCarriesOnIntoAFolderOfVersion1(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		dir, to := v.Unpack(t), storetest.Version1{Version1: v.Version1, Stage: enginetest.Backup}.Unpack(t)
		// Links keep the old files, so that no copy can reuse the number of an inode.
		kept := t.TempDir()
		for name := range v.Files[enginetest.Backup] {
			storetest.Must(t, os.Link(filepath.Join(to, name), filepath.Join(kept, name)))
		}
		db := backupOpen(t, dir, v.Options(), packSmallTables)
		backUp := func() (reused int) {
			storetest.Must(t, db.Backup(t.Context(), to))
			backupWantStore(t, to, v.Options(), backupRead(t, db))
			for name := range backupFiles(t, to) {
				old, err := os.Stat(filepath.Join(kept, name))
				if err == nil && name != "drey.manifest" {
					reused++
					storetest.WantEqual(t, name+" was not copied again", os.SameFile(old, storetest.Need(os.Stat(filepath.Join(to, name)))(t)), true)
				}
			}
			return reused
		}
		storetest.WantAtLeast(t, "old files in a backup before any write", backUp(), 3)
		writeAmongOldKeys(t, db)
		storetest.WantAtLeast(t, "old files in a backup of a mixed store", backUp(), 3)
		storetest.Must(t, db.Compact(t.Context()))
		backUp()
		for name := range backupFiles(t, to) {
			storetest.WantEqual(t, name+" is an old table", v.Files[v.Stage][name] != nil && strings.HasSuffix(name, ".table"), false)
		}
	}, enginetest.Closed, enginetest.Killed)
}

// newMixedCase returns a store with tables of both versions, and the name of a new one.
func newMixedCase(t *testing.T, v storetest.Version1) (c salvageCase, newest string) {
	dir := v.Unpack(t)
	db := backupOpen(t, dir, v.Options(), packSmallTables)
	writeAmongOldKeys(t, db)
	c = salvageCase{T: t, opts: v.Options(), files: backupFiles(t, dir), want: backupRead(t, db)}
	tables := c.names(".table")
	newest = tables[len(tables)-1]
	storetest.WantEqual(t, "the oldest table is of version 1", v.Files[v.Stage][tables[0]] != nil, true)
	storetest.WantEqual(t, "the newest table is of version 1", v.Files[v.Stage][newest] != nil, false)
	return c, newest
}

func TestSalvageOfAMixedStoreAccountsForEveryDifference(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		c, _ := newMixedCase(t, v)
		c.wantDamage("")
		random, harmed := rand.New(rand.NewPCG(2, 0)), 0
		for _, name := range slices.Concat(c.names(".table"), c.names(".values")) {
			// The rows of a tiny table are all near its start.
			at := random.IntN(min(len(c.files[name]), 400))
			for _, change := range []func([]byte) []byte{salvageFlip(at), func(data []byte) []byte { return data[:at] }} {
				_, got := c.with(name, change).salvage()
				harmed += min(len(got.Differences(c.want)), 1)
			}
		}
		storetest.WantAtLeast(t, "trials that lost something", harmed, 4)
	}, enginetest.Closed)
}
