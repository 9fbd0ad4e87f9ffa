package wal

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

func TestFoldedRowsComeBackAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var buf []byte
	shorter := 0
	for range 500 {
		var batch []byte
		for range 1 + random.IntN(6) {
			value := append(make([]byte, random.IntN(2)*20), bytes.Repeat([]byte{byte(random.IntN(2))}, 60+random.IntN(2)*9000)...)
			batch = row.Append(batch, row.Inline, []byte("key"), value, []int64{row.Never, 5}[random.IntN(2)])
		}
		stored := Fold(&buf, batch)
		if got, ok := unfold(stored); !ok || !bytes.Equal(got, batch) || len(stored) > len(batch) {
			t.Fatalf("%d bytes of rows fold to %d, and unfold to %d (%v)", len(batch), len(stored), len(got), ok)
		}
		shorter += min(len(batch)-len(stored), 1)
	}
	if shorter < 50 {
		t.Errorf("only %d batches were folded", shorter)
	}
}

func TestAMalformedFoldIsRefused(t *testing.T) {
	for name, folded := range map[string][]byte{
		"empty":             {},
		"cut short":         {2, 'a', 'b', 0, 2},
		"copy of too much":  {2, 'a', 'b', 1, 2, 0},
		"copy from nowhere": {2, 'a', 'b', 3, 0, 0},
		"doubling":          {4, 'a', 'b', 'c', 'd', 0, 4, 0, 0, 8, 0, 0, 16, 0},
	} {
		if got, ok := unfold(append(bytes.Clone(foldMark), folded...)); ok {
			t.Errorf("%s unfolds to %q", name, got)
		}
	}
}
