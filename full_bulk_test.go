package drey_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/dreydb/drey"
)

const bulkDiskBytes = 12 << 20

func deleteEveryOther(s *store, keys int) {
	s.update(func(tx drey.Tx) {
		for i := 0; i < keys; i += 2 {
			must(s.t, tx.Delete(numbered(i)))
		}
	})
}

// However the values arrived, the reserve must have room to empty their file.
func TestDeletingGetsOutOfADiskThatOneLoadAlmostFilled(t *testing.T) {
	const keys, valueBytes = 600, 10_000
	load := func(s *store) { s.update(func(tx drey.Tx) { putNumbered(s.t, tx, keys, valueBytes) }) }
	for name, fill := range map[string]func(t *testing.T) *store{
		"first commit": func(t *testing.T) *store {
			s := storeOn(t, diskOf(bulkDiskBytes), drey.Options{}, manual)
			load(s)
			return s
		},
		"restore": func(t *testing.T) *store {
			source, s := storeOn(t, diskOf(2<<30), drey.Options{}, manual), storeOn(t, diskOf(bulkDiskBytes), drey.Options{}, manual)
			load(source)
			s.update(func(tx drey.Tx) { must(t, tx.Restore(bytes.NewReader(streamOf(t, source.DB)))) })
			return s
		},
		"while there was room": func(t *testing.T) *store {
			disk := diskOf(2 << 30)
			s := storeOn(t, disk, drey.Options{}, manual)
			load(s)
			must(t, s.Close())
			disk.SetCapacity(bulkDiskBytes + 1<<20)
			s.reopen()
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := fill(t)
			s.settle()
			var err error
			for i := keys; err == nil; i++ {
				err = s.Put(numbered(i), noise(i, 100_000))
			}
			wantError(t, err, drey.ErrNoSpace)
			deleteEveryOther(s, keys)
			must(t, errors.Join(s.Compact(t.Context()), s.Put([]byte("more"), noise(0, 200_000))))
		})
	}
}

func TestADeleteThatSpillsMayUseTheReserve(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	s := storeOn(t, diskOf(bulkDiskBytes), drey.Options{Memory: 8 << 20}, manual)
	s.update(func(tx drey.Tx) { putNumbered(t, tx, keys, 200) })
	s.settle()
	must(t, s.Put(numbered(0), nil))
	s.takeAllSpace()
	deleteEveryOther(s, keys)
	s.view(func(tx drey.Tx) { wantEqual(t, "keys", countKeys(tx.Root()), keys/2) })
}

func TestValuesOfACommitThatFoundNoRoomGoWithoutAnyRoom(t *testing.T) {
	t.Parallel()
	disk := diskOf(2 << 30)
	s := storeOn(t, disk, drey.Options{}, manual)
	tx := s.begin(drey.Write)
	must(t, tx.Put([]byte("large"), noise(0, 100_000)))
	disk.SetCapacity(disk.Usage().Bytes)
	wantError(t, tx.Commit(), drey.ErrNoSpace)
	must(t, s.Close())
	wantEqual(t, "value files", len(s.paths(".values")), 0)
	s.reopen()
}
