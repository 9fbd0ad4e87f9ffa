package memtable

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

// Each snapshot is checked while the writer goes on, and again when it is old.
func TestSnapshotsMatchASortedMap(t *testing.T) {
	const keys = 3000
	for name, pick := range map[string]func(int, *rand.Rand) int{
		"rising":  func(i int, _ *rand.Rand) int { return i % keys },
		"falling": func(i int, _ *rand.Rand) int { return keys - i%keys },
		"random":  func(_ int, random *rand.Rand) int { return random.IntN(keys) },
	} {
		for _, prefix := range []int{0, 7, 300} {
			t.Run(fmt.Sprint(name, prefix), func(t *testing.T) {
				key := func(n int) string { return fmt.Sprintf("%d%s%04d", n/1000, strings.Repeat("p", prefix), n) }
				random, table, model := rand.New(rand.NewPCG(1, uint64(prefix))), New(0, 0), map[string]string{}
				var readers sync.WaitGroup
				var batch []byte
				written := make(chan struct{})
				for i := range 2 * keys {
					n := pick(i, random)
					k, kind, value := key(n), row.Inline, fmt.Sprint(i)
					switch choice := random.IntN(200); {
					case choice == 0:
						kind, value = row.RangeDelete, key(n+random.IntN(100))
						maps.DeleteFunc(model, func(other, _ string) bool { return other >= k && other < value })
					case choice < 20:
						kind, value = row.Tombstone, ""
						delete(model, k)
					case choice == 20:
						value += strings.Repeat("v", maxSharedBytes)
						fallthrough
					default:
						model[k] = value
					}
					batch = row.Append(batch, kind, []byte(k), []byte(value), row.Never)
					if i%1900 == 50 || random.IntN(20) == 0 {
						table.Apply(batch)
						batch = batch[:0]
					}
					if i%1900 == 50 {
						snapshot, want := table.Snapshot(), maps.Clone(model)
						readers.Go(func() {
							compare(t, snapshot, want, key, keys)
							<-written
							compare(t, snapshot, want, key, keys)
						})
					}
				}
				close(written)
				readers.Wait()
			})
		}
	}
}

func compare(t *testing.T, s Snapshot, want map[string]string, key func(int) string, keys int) {
	for n := range keys {
		var r row.Row
		k := []byte(key(n))
		if s.Get(k, row.Hash(0, k), &r); string(r.Payload) != want[string(k)] {
			t.Errorf("key %d is %.9q, want %.9q", n, r.Payload, want[string(k)])
			return
		}
	}
	var it Iterator
	it.Reset(s)
	live := func(r *row.Row, move func() *row.Row) (got []string) {
		for ; r != nil; r = move() {
			if r.Live(0) {
				if got = append(got, string(r.Key)); string(r.Payload) != want[string(r.Key)] {
					t.Errorf("a scan finds %.9q at %q", r.Payload, r.Key)
				}
			}
		}
		return got
	}
	for _, from := range []string{"", key(keys / 2), "z"} {
		before := live(it.SeekLT([]byte(from)), it.Prev)
		slices.Reverse(before)
		sorted := slices.Sorted(maps.Keys(want))
		if at, _ := slices.BinarySearch(sorted, from); !slices.Equal(before, sorted[:at]) || !slices.Equal(live(it.SeekGE([]byte(from)), it.Next), sorted[at:]) {
			t.Errorf("scans from %q differ from the model", from)
		}
	}
}

func TestApplyingARowAllocatesNothingOfItsOwn(t *testing.T) {
	table, batch := New(0, 0), row.Append(nil, row.Inline, []byte("key"), []byte("value"), row.Never)
	if allocations := testing.AllocsPerRun(1000, func() { table.Apply(batch) }); allocations > 0 {
		t.Errorf("it takes %v allocations", allocations)
	}
}
