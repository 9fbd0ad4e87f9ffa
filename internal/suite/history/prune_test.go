package history

import (
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestKeysThatACursorPassesAreStillReportedAsExpired(t *testing.T) {
	const keys = 100
	for name, mode := range map[string]drey.Mode{"Read": drey.Read, "Write": drey.Write, "Optimistic": drey.Optimistic} {
		t.Run(name, func(t *testing.T) {
			s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
			storetest.Must(t, s.SetHistory(time.Hour))
			s.MustUpdate(func(tx drey.Tx) {
				for i := range keys {
					storetest.Must(t, tx.PutTTL(storetest.Numbered(i), []byte("1"), time.Second))
				}
			})
			before := storetest.VersionOf(t, s.DB)
			s.Clock.Advance(time.Minute)

			tx := s.MustBegin(mode)
			storetest.WantEqual(t, "live keys", storetest.CountKeys(tx.Root()), 0)
			if mode != drey.Read {
				storetest.Put(t, tx, "a=1")
			}
			storetest.Must(t, tx.Commit())
			storetest.Put(t, s, "z=2") // This commit acts on a reader's hint.
			s.Settle()

			expired := 0
			for _, e := range storetest.EventsAfter(t, s.DB, before) {
				if e.Kind == drey.KeyExpired {
					expired++
				}
			}
			storetest.WantEqual(t, "keys reported as expired", expired, keys)
		})
	}
}
