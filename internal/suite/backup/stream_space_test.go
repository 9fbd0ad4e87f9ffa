package backup

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A value file is freed only once its survivors are copied, so on a tight disk
// each must be smaller than the reserve, which is a quarter of the store.
func TestRestoreOnATightDiskMakesSmallValueFiles(t *testing.T) {
	open := func(disk *faulty.Disk) *drey.DB {
		db := storetest.Need(storetest.OpenTuned("/store", nil, func(c *engine.Config) { c.FS, c.Manual = disk, true }))(t)
		t.Cleanup(func() { db.Close() })
		return db
	}
	tight := faulty.New(faulty.Options{})
	tight.SetCapacity(8 << 20)
	source, db := open(faulty.New(faulty.Options{})), open(tight)
	storetest.Must(t, source.Update(func(tx drey.Tx) error { storetest.PutNumbered(t, tx, 400, 10_000); return nil }))
	storetest.Put(t, db, "old=1")
	storetest.Must(t, storetest.Restore(db, storetest.Dump(t, source)))
	storetest.WantAtLeast(t, "value files", db.Stats().ValueFiles, 5)
	backupWantState(t, db, backupRead(t, source))
}
