package main

import (
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

func wantEveryCell(t *testing.T, run *result.Run, stores ...string) {
	t.Helper()
	for _, row := range []string{"insert-1000", "insert-1", "get-unique", "page50"} {
		for _, store := range stores {
			if cell := cellOf(run, "items/"+row, store); !cell.Measured() {
				t.Errorf("%s of %s: %+v", row, store, cell)
			}
		}
	}
}

func TestOtherRecordStoresDoEveryRowOfItems(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "records", "--run", "items", "--stores", "drey-binary,bolthold,bolthold-tuned")
	if err != nil {
		t.Fatal(err)
	}
	wantEveryCell(t, run, "drey-binary", "bolthold", "bolthold-tuned")
}
