//go:build lmdb

package main

import (
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

func TestLMDBDoesEveryRowOfPointAndReal(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "point", "real", "--stores", "lmdb")
	tables := result.Tables(run)
	if err != nil || len(tables) != 2 {
		t.Fatalf("%d tables, and %v", len(tables), err)
	}
	if want := "go run -C bench -tags lmdb . point real --stores lmdb --tiny"; strings.Replace(run.Command, ",sqlite", "", 1) != want {
		t.Errorf("the command to repeat it is %q, want %q", run.Command, want)
	}
	for _, table := range tables {
		for _, line := range table.Lines {
			if cell := line.Cell("lmdb"); !cell.Measured() || cell.Version == "" {
				t.Errorf("%s/%s: %+v", table.Name, line.Name(), cell)
			}
		}
	}
}
