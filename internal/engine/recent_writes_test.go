package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

func numberedSpan(start, width int) row.Span {
	return row.Span{Start: fmt.Appendf(nil, "%09d", start), End: fmt.Appendf(nil, "%09d", start+width)}
}

func TestRecentWritesMatchAListOfCommits(t *testing.T) {
	const roomy, tight = 1 << 20, 8 << 10
	for _, limit := range []int{roomy, tight} {
		random := rand.New(rand.NewPCG(1, 2))
		someSpans := func() (spans row.Spans) {
			for range random.IntN(4) {
				spans = append(spans, numberedSpan(random.IntN(5000), 1+random.IntN(1<<random.IntN(8))))
			}
			return spans
		}
		var h recentWrites
		var commits []row.Spans
		seen := 0
		for range 2000 {
			if random.IntN(300) == 0 {
				seen += random.IntN(len(commits) - seen + 1)
			}
			commits = append(commits, someSpans())
			h.add(&spanSet{spans: slices.Clone(commits[len(commits)-1])}, uint64(len(commits)), uint64(seen), limit)
			if h.bytes() > 2*limit {
				t.Fatalf("the epochs take %d bytes, with a limit of %d", h.bytes(), limit)
			}
			for range 5 {
				since, read := max(seen, len(commits)-random.IntN(1<<random.IntN(11))), someSpans().Union()
				unseen := slices.Concat(commits[since:]...)
				got, want := h.wroteSince(uint64(since), read), slices.ContainsFunc(unseen, read.Overlaps)
				exact := limit == roomy || len(unseen)*spanBytes(numberedSpan(0, 1)) < limit/4
				if got != want && (want || exact) {
					t.Fatalf("limit %d, commits %d to %d: a conflict is %v, want %v", limit, since, len(commits), got, want)
				}
			}
		}
	}
}

func TestValidationDoesNotGrowWithTheCommitsSince(t *testing.T) {
	// The number of epochs rises and falls, so this adds up over the later half.
	meanSearches := func(commits int) float64 {
		random := rand.New(rand.NewPCG(1, 2))
		var h recentWrites
		for seq := 1; seq <= commits; seq++ {
			h.add(&spanSet{spans: row.Spans{numberedSpan(4*random.IntN(1e6), 1)}}, uint64(seq), 0, 8<<20)
			if seq > commits/2 && h.wroteSince(0, row.Spans{numberedSpan(4*random.IntN(1e6)+2, 1)}) {
				t.Fatal("a key that nobody wrote has a conflict")
			}
		}
		return float64(h.searches) / float64(commits/2)
	}
	few, many := meanSearches(200), meanSearches(20_000)
	t.Logf("%.1f searches after 200 commits, and %.1f after 20,000", few, many)
	if many > 3*few {
		t.Error("the searches have more than tripled")
	}
}
