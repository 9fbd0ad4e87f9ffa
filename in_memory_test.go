package drey_test

import (
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// This uses no tuning and no simulated disk, so it shows that a platform with no folders
// runs a store as users open it.
func TestInMemoryStoreOutgrowsItsMemoryAndMovesByADump(t *testing.T) {
	const keys, valueBytes = 3000, 3000
	options := drey.Options{InMemory: true, Memory: 8 << 20, Compression: drey.FastCompression, EncryptionKey: storetest.SecretKey}
	s := storetest.In(t, "", options)
	storetest.Must(t, s.SetHistory(time.Hour))
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, keys, valueBytes) })
	before, long := storetest.VersionOf(t, s.DB), storetest.Noise(1, 200_000)
	s.PutStaged("long", long)
	storetest.WantStreamed(t, s.DB, "long", long)
	storetest.Must(t, s.Delete([]byte("long")))
	storetest.WantEqual(t, "events", len(storetest.EventsAfter(t, s.DB, before)), 2)
	s.MustCompact()

	other := storetest.In(t, "", options)
	storetest.Must(t, storetest.Restore(other.DB, storetest.Dump(t, s.DB)))
	other.WantNumbered(keys, valueBytes)
}
