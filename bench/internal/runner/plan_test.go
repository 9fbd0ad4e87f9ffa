package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/experiment"
)

func TestABriefRunCutsRoundsOnlyOfStoresNobodyAskedFor(t *testing.T) {
	sizes, err := experiment.NewSizes(experiment.Small)
	if err != nil {
		t.Fatal(err)
	}
	const rounds = 3
	for _, c := range []struct {
		row   string
		brief bool
		also  []string
		want  map[string]int // rounds of drey, bbolt and bbolt-tuned
	}{
		{"overwrite-small", false, nil, map[string]int{"drey": 3, "bbolt": 3, "bbolt-tuned": 3}},
		{"overwrite-small", true, nil, map[string]int{"drey": 3, "bbolt": 1, "bbolt-tuned": 3}},
		{"delete-small", false, nil, map[string]int{"drey": 3, "bbolt": 3, "bbolt-tuned": 3}},
		{"delete-small", true, nil, map[string]int{"drey": 1, "bbolt-tuned": 1}},
		{"delete-small", true, []string{"bbolt"}, map[string]int{"drey": 1, "bbolt": 3, "bbolt-tuned": 1}},
	} {
		plan, err := NewPlan(Selection{Rows: regexp.MustCompile(c.row), Also: c.also, Sizes: sizes, Brief: c.brief})
		if err != nil {
			t.Fatal(err)
		}
		planned, got := plan.experiments[0].cases[0], map[string]int{}
		for _, store := range planned.stores {
			if store == "drey" || store == "bbolt" || store == "bbolt-tuned" {
				got[store] = planned.roundsOf(store, rounds)
			}
		}
		if !maps.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEveryPartOfTheDefaultRunIsPlannedAsItIsWritten(t *testing.T) {
	sizes, err := experiment.NewSizes(experiment.Small)
	if err != nil {
		t.Fatal(err)
	}
	notBuilt := func(store string) bool {
		tag, _, _ := strings.Cut(store, "-")
		return slices.Contains(buildTags, tag) && !slices.Contains(BuildTags(), tag)
	}
	for _, part := range experiment.DefaultRun {
		plan, err := NewPlan(Selection{Sizes: sizes, Brief: true, Parts: []experiment.Part{part}})
		if err != nil {
			t.Fatalf("%s: %v", part.Rows, err)
		}
		got, want := map[string]int{}, map[string]int{}
		for _, c := range plan.experiments[0].cases {
			for _, store := range c.stores {
				got[store] = c.roundsOf(store, 3)
			}
		}
		for _, store := range slices.DeleteFunc(slices.Clone(part.Stores), notBuilt) {
			want[store] = 3
		}
		for _, store := range part.Once {
			want[store] = 1
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s has the rounds %v, want %v", part.Rows, got, want)
		}
	}
}
