package memtable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

// Most keys share a long prefix. The rest come late, and stop short of it or leave it
// on either side.
func TestSeeksAmongKeysThatShareLongPrefixes(t *testing.T) {
	for prefixBytes, keys := range map[int]int{9: 3000, 40: 3000, 70_000: 60} {
		random, prefix := rand.New(rand.NewPCG(1, 2)), strings.Repeat("p", prefixBytes)
		someKey := func(stray bool) string {
			if stray {
				return prefix[:1+random.IntN(prefixBytes)] + []string{"", "\x00", "a", "z"}[random.IntN(4)]
			}
			return fmt.Sprintf("%s%04d/orders/of/the/year/%d", prefix, random.IntN(2000), random.IntN(20))
		}
		table := New(0, 0)
		var sorted []string
		var batch []byte
		for i := range keys {
			sorted = append(sorted, someKey(i > keys/2 && random.IntN(4) == 0))
			batch = row.Append(batch, row.Inline, []byte(sorted[i]), nil, row.Never)
		}
		table.Apply(batch)
		slices.Sort(sorted)
		sorted = slices.Compact(sorted)
		keyOf := func(r *row.Row) string {
			if r == nil {
				return ""
			}
			return string(r.Key)
		}
		padded := slices.Concat([]string{""}, sorted, []string{""})
		var it Iterator
		it.Reset(table.Snapshot())
		for i, present := range sorted {
			for _, key := range []string{present, someKey(i%2 == 0)} {
				at, _ := slices.BinarySearch(sorted, key)
				if keyOf(it.SeekLT([]byte(key))) != padded[at] || keyOf(it.SeekGE([]byte(key))) != padded[at+1] {
					t.Fatalf("with a prefix of %d bytes, a seek misses position %d", prefixBytes, at)
				}
			}
		}
	}
}

func TestALongPrefixCausesFewTiesInBranches(t *testing.T) {
	const keys = 5000
	random, table := rand.New(rand.NewPCG(1, 2)), New(0, 0)
	someKey := func() string { return fmt.Sprintf("tenants/acme/customers/%09d", random.IntN(1e6)) }
	for range keys {
		put(table, someKey(), "")
	}
	tied := 0
	for range keys {
		var p path
		key := []byte(someKey())
		table.ordered.descend(&p, key)
		for _, s := range p.steps[:p.depth] {
			found := table.ordered.compareHeads(s.node, order(s.node.order.Load()), key)
			tied += found.high - found.low
		}
	}
	if tied > keys {
		t.Errorf("%d seeks tie with %d separators", keys, tied)
	}
}
