package fulldisk

import (
	"bytes"
	"errors"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

const bulkDiskBytes = 12 << 20

func deleteEveryOther(s *storetest.Store, keys int) {
	s.MustUpdate(func(tx drey.Tx) {
		for i := 0; i < keys; i += 2 {
			storetest.Must(s.T, tx.Delete(storetest.Numbered(i)))
		}
	})
}

// However the values arrived, the reserve must have room to empty their file.
func TestDeletingGetsOutOfADiskThatOneLoadAlmostFilled(t *testing.T) {
	const keys, valueBytes = 600, 10_000
	load := func(s *storetest.Store) {
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(s.T, tx, keys, valueBytes) })
	}
	for name, fill := range map[string]func(t *testing.T) *storetest.Store{
		"first commit": func(t *testing.T) *storetest.Store {
			s := storetest.On(t, diskOf(bulkDiskBytes), drey.Options{}, storetest.Manual)
			load(s)
			return s
		},
		"restore": func(t *testing.T) *storetest.Store {
			source, s := storetest.On(t, diskOf(2<<30), drey.Options{}, storetest.Manual), storetest.On(t, diskOf(bulkDiskBytes), drey.Options{}, storetest.Manual)
			load(source)
			s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Restore(bytes.NewReader(storetest.Dump(t, source.DB)))) })
			return s
		},
		"while there was room": func(t *testing.T) *storetest.Store {
			disk := diskOf(2 << 30)
			s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
			load(s)
			storetest.Must(t, s.Close())
			disk.SetCapacity(bulkDiskBytes + 1<<20)
			s.Reopen()
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := fill(t)
			s.Settle()
			var err error
			for i := keys; err == nil; i++ {
				err = s.Put(storetest.Numbered(i), storetest.Noise(i, 100_000))
			}
			storetest.WantError(t, err, drey.ErrNoSpace)
			deleteEveryOther(s, keys)
			storetest.Must(t, errors.Join(s.Compact(t.Context()), s.Put([]byte("more"), storetest.Noise(0, 200_000))))
		})
	}
}

func TestADeleteThatSpillsMayUseTheReserve(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	s := storetest.On(t, diskOf(bulkDiskBytes), drey.Options{Memory: 8 << 20}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, 200) })
	s.Settle()
	storetest.Must(t, s.Put(storetest.Numbered(0), nil))
	s.TakeAllSpace()
	deleteEveryOther(s, keys)
	s.MustView(func(tx drey.Tx) { storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), keys/2) })
}

func TestValuesOfACommitThatFoundNoRoomGoWithoutAnyRoom(t *testing.T) {
	t.Parallel()
	disk := diskOf(2 << 30)
	s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
	tx := s.MustBegin(drey.Write)
	storetest.Must(t, tx.Put([]byte("large"), storetest.Noise(0, 100_000)))
	disk.SetCapacity(disk.Usage().Bytes)
	storetest.WantError(t, tx.Commit(), drey.ErrNoSpace)
	storetest.Must(t, s.Close())
	storetest.WantEqual(t, "value files", len(s.Paths(".values")), 0)
	s.Reopen()
}
