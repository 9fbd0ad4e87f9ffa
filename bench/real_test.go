package main

import (
	"slices"
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

func TestEveryStoreOfRealHasEveryFigure(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "real")
	if err != nil {
		t.Fatal(err)
	}
	lines := result.Tables(run)[0].Lines
	load := []string{"time", "longest commit", "disk ÷ data"}
	for row, metrics := range map[string][]string{
		"load-1k": load, "load-10k": load,
		"settled-get": {"time/op"}, "settled-seek100": {"time/op"}, "settled-scan": {"time/row", "disk ÷ data"},
	} {
		for _, metric := range metrics {
			for _, name := range []string{"documents/" + row, "index/" + row} {
				i := slices.IndexFunc(lines, func(l result.Line) bool { return l.Name() == name && l.Metric == metric })
				if i < 0 {
					t.Fatalf("%s has no %s", name, metric)
				}
				for _, cell := range lines[i].Cells {
					if !cell.Measured() || cell.Median() <= 0 {
						t.Errorf("%s has no %s for %s: %s", name, metric, cell.Name, cell.Failure)
					}
				}
			}
		}
	}
}
