package engine

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/dreydb/drey/internal/version"
)

func versionNumbered(number uint64) *version.Version { return &version.Version{Number: number} }

func newViews() *views {
	e := new(Engine)
	e.views.start(e, versionNumbered(0))
	return &e.views
}

// pinCounts returns the users' transactions by version, and the entries that it visited.
func pinCounts(vs *views) (counts map[uint64]int, visited int) {
	counts = map[uint64]int{}
	for p, count := range vs.slots.inUse {
		if !p.internal {
			counts[p.version] += count
		}
		visited++
	}
	return counts, visited
}

func TestListingPinsDoesNotGrowWithOpenTransactions(t *testing.T) {
	for _, open := range []int{500, 50_000} {
		vs := newViews()
		var txns []*Txn
		for range open {
			vs.add(vs.latest.Load().active, nil, true)
			txns = append(txns, vs.pin(&vs.visible), vs.pinInternal(&vs.visible))
		}
		counts, visited := pinCounts(vs)
		if most := 3 * len(vs.slots.all); counts[0] != open || visited > most {
			t.Errorf("%d of %d transactions are counted in %d entries, want at most %d", counts[0], open, visited, most)
		}
		for _, txn := range txns {
			txn.release()
		}
		if vs.slots.anyInUse() {
			t.Error("a view is pinned after every transaction has ended")
		}
	}
}

func TestShortTransactionsKeepASlotHoweverManyStayOpen(t *testing.T) {
	vs := newViews()
	var last *Txn
	moves := 0
	for i := range 60_000 {
		txn := vs.pin(&vs.visible)
		if i < 50_000 {
			continue
		}
		if txn != last {
			moves++
		}
		last = txn
		txn.release()
	}
	const stackMoves = 3 // each of which leads to other slots
	if moves > 1+stackMoves {
		t.Errorf("10,000 short transactions used %d Txns", moves)
	}
	if allocs := testing.AllocsPerRun(1000, func() { vs.pin(&vs.visible).release() }); allocs > 0 {
		t.Errorf("a transaction allocates %v times", allocs)
	}
}

func TestParkedTransactionsCountTheirWriteSets(t *testing.T) {
	vs := newViews()
	var txns []*Txn
	for range 1000 {
		txn := vs.pin(&vs.latest)
		txn.heldBytes.Store(7)
		txns = append(txns, txn)
	}
	for _, txn := range txns[:400] {
		txn.heldBytes.Store(2)
	}
	var s Stats
	vs.countMemtables(&s)
	if s.OpenTransactions != 1000 || s.PinnedBytes != 400*2+600*7 {
		t.Errorf("%d transactions hold %d bytes", s.OpenTransactions, s.PinnedBytes)
	}
}

// Each goroutine keeps enough open that they all park each other's, and between them
// they publish versions and look for their own pins as the collection of files would.
func TestAPinIsSeenWhileItsTransactionIsParkedOrMoved(t *testing.T) {
	vs := newViews()
	var users sync.WaitGroup
	for seed := range uint64(8) {
		users.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			var open [40]*Txn
			for range 4000 {
				txn := &open[random.IntN(len(open))]
				switch choice := random.IntN(10); {
				case *txn == nil:
					*txn = vs.pin(&vs.latest)
				case choice == 0:
					vs.change(func(v *view) { v.version = versionNumbered(v.version.Number + 1) })
					if counts, _ := pinCounts(vs); counts[(*txn).view.version.Number] == 0 {
						t.Error("the version of an open transaction is not pinned")
					}
				case choice == 1:
					(*txn).unpinned(func() {})
				default:
					(*txn).release()
					*txn = nil
				}
			}
			for _, txn := range open {
				if txn != nil {
					txn.release()
				}
			}
		})
	}
	users.Wait()
	if counts, _ := pinCounts(vs); len(counts) > 0 {
		t.Errorf("every transaction has ended, and these are pinned: %v", counts)
	}
}
