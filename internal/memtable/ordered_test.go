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

// A commit is in the log before it is applied, so that must not fail half way.
func TestAlteredKeysDoNotStopLaterInserts(t *testing.T) {
	for seed := range uint64(10) {
		random, table := rand.New(rand.NewPCG(seed, 1)), New(0, 0)
		someKey := func() string {
			key := fmt.Sprint(random.IntN(2), strings.Repeat("p", 20), random.IntN(3), strings.Repeat("q", 30), random.IntN(1e5))
			if random.IntN(20) == 0 {
				return key[:1+random.IntN(len(key))]
			}
			return key
		}
		for i := range 6000 {
			put(table, someKey(), "")
			if i < 2000 || i%20 != 0 {
				continue
			}
			var it Iterator
			it.Reset(table.Snapshot())
			if r := it.SeekGE([]byte(someKey())); r != nil {
				r.Key[random.IntN(len(r.Key))] ^= byte(1 + random.IntN(255))
			}
		}
		strict := NewStrictIterator(table.Snapshot())
		for r := strict.SeekGE(nil); r != nil; {
			r = strict.Next()
		}
		if strict.Err() == nil {
			t.Errorf("with seed %d, a walk of all rows finds none altered", seed)
		}
	}
}
