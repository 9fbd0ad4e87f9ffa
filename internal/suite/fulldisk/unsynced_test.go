package fulldisk

import (
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// failOneValueSync has the next sync of a value file find the disk full, as it may
// on a network file system. The result is then that file's path.
func failOneValueSync(disk *faulty.Disk) *string {
	path := new(string)
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind != faulty.Sync || !strings.HasSuffix(op.Path, ".values") || *path != "" {
			return nil
		}
		*path = op.Path
		return drey.ErrNoSpace
	})
	return path
}

func TestACommitWhoseValueFailsToSyncWhileItMakesRoomIsRefused(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, drey.Options{Memory: 8 << 20}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 20_000, 100) })
	s.MustCompact()
	tx := s.MustBegin(drey.Write)
	storetest.Must(t, tx.DeleteRange(drey.Range{End: storetest.Numbered(15_000)}))
	storetest.Must(t, tx.Put([]byte("archive"), storetest.Noise(1, 1_200_000)))
	disk.SetCapacity(disk.Usage().Bytes + 500_000)
	failed := failOneValueSync(disk)
	err := tx.Commit()
	storetest.WantError(t, err, drey.ErrNoSpace)
	storetest.WantMention(t, err, *failed, ".values")

	disk.SetCapacity(0)
	storetest.Put(t, s, "later=1")
	after := storetest.On(t, disk.CrashImage(0), drey.Options{}, storetest.Manual)
	storetest.WantMissing(t, after, "archive")
	storetest.WantValue(t, after, "later", "1")
}

func TestAStoreThatHasLostAnUnsyncedValueAsksToBeReopened(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1")
	failed := failOneValueSync(disk)
	storetest.WantMention(t, s.Put([]byte("large"), storetest.Noise(1, 100_000)), "may or may not")
	storetest.Must(t, disk.TruncateFile(*failed, 0)) // the cache forgets what never reached the disk
	storetest.WantMention(t, s.Put([]byte("b"), nil), "reopen the store")
	storetest.WantError(t, s.Close(), drey.ErrNoSpace)
	s.Open()
	s.WantRows("a=1")
}

func TestAShortRunWritesNoReserveWhereTheDiskCannotBeProbed(t *testing.T) {
	s := storetest.On(t, faulty.New(faulty.Options{NoAllocate: true}), drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1")
	storetest.WantEqual(t, "the reserve", s.FileBytes(".reserve"), 0)
	storetest.Must(t, s.Put([]byte("large"), storetest.Noise(1, 100_000)))
	storetest.WantAtLeast(t, "the reserve", s.FileBytes(".reserve"), 1)
}

func TestTheReserveGoesWhenAQuotaIsRaised(t *testing.T) {
	disk := faulty.New(faulty.Options{Quota: true})
	disk.SetCapacity(2 << 20)
	s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1")
	s.Settle()
	storetest.WantAtLeast(t, "the reserve", s.FileBytes(".reserve"), 1)
	disk.SetCapacity(2 << 30)
	s.Settle()
	storetest.WantEqual(t, "the reserve", s.FileBytes(".reserve"), 0)
}
