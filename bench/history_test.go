package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

// BenchmarkHistoryCost has a store with history and one without take turns, so that a disk
// whose speed drifts does not hide a few percent.
func BenchmarkHistoryCost(b *testing.B) {
	for _, c := range []struct {
		name       string
		valueBytes int
		ttl        time.Duration
		unsynced   bool
	}{
		{name: "128B", valueBytes: 128},
		{name: "128B-ttl", valueBytes: 128, ttl: time.Hour},
		{name: "1KiB", valueBytes: 1 << 10},
		{name: "3KiB", valueBytes: 3 << 10},
		{name: "16KiB", valueBytes: 16 << 10},
		{name: "128KiB", valueBytes: 128 << 10},
		{name: "128B-unsynced", valueBytes: 128, unsynced: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			var stores [2]*drey.DB
			for i := range stores {
				stores[i] = openWithHistory(b, b.TempDir(), &drey.Options{NoSync: c.unsynced}, time.Duration(i)*time.Hour)
			}
			var took [2]time.Duration
			var key []byte
			value := make([]byte, c.valueBytes)
			put := func(tx drey.Tx) error {
				if c.ttl > 0 {
					return tx.PutTTL(key, value, c.ttl)
				}
				return tx.Put(key, value)
			}
			for n := 0; b.Loop(); n++ {
				key = fmt.Appendf(key[:0], "%016d", n)
				for turn := range stores {
					i, start := (n+turn)%2, time.Now()
					if err := stores[i].Update(put); err != nil {
						b.Fatal(err)
					}
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[0].Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(100*(float64(took[1])/float64(took[0])-1), "%more-with-history")
		})
	}
}

func openWithHistory(b *testing.B, dir string, options *drey.Options, period time.Duration) *drey.DB {
	db, err := drey.Open(dir, options)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = db.Close() })
	if err := db.SetHistory(period); err != nil {
		b.Fatal(err)
	}
	return db
}
