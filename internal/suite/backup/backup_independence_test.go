package backup

import (
	"errors"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// Recovery cuts a value file back to what the manifest knows of it. That must
// never reach a checkpoint through a hard link.
func TestCheckpointOutlivesTheRecoveryOfItsStore(t *testing.T) {
	for name, fault := range map[string]error{"linked": nil, "with no room for the store's manifest": drey.ErrNoSpace} {
		t.Run(name, func(t *testing.T) {
			disk := faulty.New(faulty.Options{})
			db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
			// A spilled commit makes tables that point into the open value file,
			// and a logged one then adds to that file.
			storetest.Must(t, db.Update(func(tx drey.Tx) error {
				storetest.PutNumbered(t, tx, 500, 10)
				return tx.Put([]byte("spilled"), storetest.Noise(1, 1000))
			}))
			storetest.Must(t, db.Put([]byte("logged"), storetest.Noise(2, 1000)))
			want, linked := backupRead(t, db), false
			disk.SetHook(func(op faulty.Op) error {
				linked = linked || op.Kind == faulty.Link && strings.HasSuffix(op.Path, ".values")
				if op.Kind == faulty.Create && strings.Contains(op.Path, "store") {
					return fault
				}
				return nil
			})
			storetest.Must(t, db.Checkpoint("/checkpoint"))
			disk.SetHook(nil)
			storetest.WantEqual(t, "a value file was linked", linked, fault == nil)

			for _, image := range []*faulty.Disk{disk.KillImage(), disk.CrashImage(0)} {
				recovered := backupOpen(t, "/store", drey.Options{}, backupOn(image))
				backupWantState(t, recovered, want)
				backupWantStore(t, "/checkpoint", drey.Options{}, want, backupOn(image))
				storetest.Must(t, errors.Join(recovered.Check(t.Context()), recovered.Close()))
			}
		})
	}
}
