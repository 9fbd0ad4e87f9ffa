package main

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

func TestEachCaseOfBusyHasItsOwnStores(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "busy")
	if err != nil {
		t.Fatal(err)
	}
	const whole = "badger-tuned bbolt bbolt-tuned drey pebble pebble-tuned"
	for row, want := range map[string]string{
		"overwrites/seek1": whole, "overwrites/seek10": whole, "overwrites/seek100": whole,
		"after-load/seek100": whole, "trickle/page50": whole, "command/open-get-put-close": whole,
		"buckets/walk": "bbolt bbolt-tuned drey", "buckets/delete-parent": "bbolt bbolt-tuned drey",
		"compact/documents": "drey-best drey-fast pebble-zstd",
		"follow/get":        "drey", "follow/scan": "drey", "follow/put": "drey", "follow/put-unsynced": "drey", "follow/lag": "drey", "follow/control": "drey",
	} {
		var measured []string
		for _, store := range run.Experiments[0].Stores {
			if cellOf(run, row, store.Name).Measured() {
				measured = append(measured, store.Name)
			}
		}
		slices.Sort(measured)
		if got := strings.Join(measured, " "); got != want {
			t.Errorf("%s has figures for %q, want %q", row, got, want)
		}
	}
}

func TestCompactHasTheWholeStoreToRewrite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts the bytes written")
	}
	t.Parallel()
	run, err := runTiny(t, "--run", "busy/compact", "--stores", "drey")
	if err != nil {
		t.Fatal(err)
	}
	figures := run.Experiments[0].Trials[0].Figures
	if !slices.ContainsFunc(figures, func(f result.Figure) bool { return f.Metric == "written ÷ data" && f.Value > 0.8 }) {
		t.Errorf("a store that does not compress wrote much less than its data: %+v", figures)
	}
}

func TestAStoreWithoutNestedBucketsIsExcused(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "--run", "busy/buckets", "--stores", "drey,pebble")
	if got := cellOf(run, "buckets/walk", "pebble"); err != nil || got.Failure != result.NotAvailable {
		t.Errorf("got %+v and %v", got, err)
	}
}
