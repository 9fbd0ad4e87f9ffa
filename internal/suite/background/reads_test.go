package background

import (
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

const pagedKeys, pagedValueBytes = 20_000, 300

func settledForPaging(t *testing.T) (s *storetest.Store, random *rand.Rand) {
	s = storetest.InMemory(t, drey.Options{}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, pagedKeys, pagedValueBytes) })
	s.MustCompact()
	return s, rand.New(rand.NewPCG(1, 1))
}

// overwriteAndPage flushes some overwrites, and then seeks until that has wasted far
// more time than merging the whole store would take.
func overwriteAndPage(t *testing.T, s *storetest.Store, random *rand.Rand, writes int) {
	s.MustUpdate(func(tx drey.Tx) {
		for _, i := range append(random.Perm(pagedKeys)[:writes], 0, pagedKeys-1) {
			storetest.Must(t, tx.Put(storetest.Numbered(i), make([]byte, pagedValueBytes)))
		}
	})
	s.Settle()
	s.MustView(func(tx drey.Tx) {
		c := tx.Cursor(storetest.All)
		for range 30_000 {
			c.Seek(storetest.Numbered(random.IntN(pagedKeys)))
			c.Next() // a seek alone may be answered by a lookup
		}
	})
	s.Settle()
}

func TestReadsDoNotRewriteAStoreForATrickleOfWrites(t *testing.T) {
	s, random := settledForPaging(t)
	before := s.Stats()
	for range 4 {
		overwriteAndPage(t, s, random, 25)
	}
	after := s.Stats()
	storetest.WantAtMost(t, "bytes written", after.BytesWritten-before.BytesWritten, before.DiskBytes/4)
	storetest.WantEqual(t, "runs, the young ones being merged", after.Runs, 2)
}

// A thirteenth is too little garbage for an idle store to be merged without reads.
func TestReadsMergeWhatIsWithinTheirBudget(t *testing.T) {
	s, random := settledForPaging(t)
	overwriteAndPage(t, s, random, pagedKeys/13)
	storetest.WantEqual(t, "runs", s.Stats().Runs, 1)
}
