package watch

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

func TestTheIndexFindsWhatASearchOfAllWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	span := func() row.Span {
		start := random.IntN(200)
		return row.Span{Start: []byte{byte(start)}, End: []byte{byte(start + 1 + random.IntN(1+random.IntN(50)))}}
	}
	var x index
	var all []*interest
	for range 3000 {
		if random.IntN(200) < len(all) {
			i := random.IntN(len(all))
			x.remove(all[i])
			all = slices.Delete(all, i, i+1)
		} else {
			all = append(all, &interest{span: span()})
			x.add(all[len(all)-1])
		}
		asked, from := span(), []byte{byte(random.IntN(100))}
		found := map[*interest]int{}
		x.overlapping(asked, from, func(n *interest) { found[n]++ })
		var next []byte
		for _, n := range all {
			if want := n.span.Overlaps(asked) && !row.Less(n.span.Start, from); want != (found[n] == 1) {
				t.Fatalf("%v was found %d times in %v from %v", n.span, found[n], asked, from)
			}
			delete(found, n)
			if row.Less(from, n.span.Start) && (next == nil || row.Less(n.span.Start, next)) {
				next = n.span.Start
			}
		}
		if got := x.startAfter(from); len(found) > 0 || !slices.Equal(got, next) {
			t.Fatalf("found %d that were removed, and %v and not %v after %v", len(found), got, next, from)
		}
	}
}
