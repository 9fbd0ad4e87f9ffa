package tree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

func TestASettledTreeSendsEveryKeyToTheTableThatHoldsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		// Few letters and many zeros make heads tie.
		prefix, keys := "prefix/"[:1+random.IntN(7)], make([]string, 1+random.IntN(60))
		for i := range keys {
			keys[i] = prefix
			for range random.IntN(12) {
				keys[i] += "\x00\x00\x00a"[random.IntN(4):][:1]
			}
		}
		slices.Sort(keys)
		run, want := new(Run), map[string]*table.Table{}
		for group := range slices.Chunk(slices.Compact(keys), 1+random.IntN(4)) {
			span := row.Span{Start: []byte(group[0]), End: row.Successor([]byte(group[len(group)-1]))}
			run.Slices = append(run.Slices, Slice{Table: new(table.Table), Span: span, Share: 1})
			for _, key := range group {
				want[key] = run.Slices[len(run.Slices)-1].Table
			}
		}
		index := New(run).settled
		for key, holder := range want {
			if index.tableFor([]byte(key)) != holder {
				t.Fatalf("%q of %q goes to another table", key, keys)
			}
		}
	}
}
