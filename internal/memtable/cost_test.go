package memtable

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

func put(table *Table, key, value string) {
	table.Apply(row.Append(nil, row.Inline, []byte(key), []byte(value), row.Never))
}

func TestAnOldSnapshotsSeekDoesNotGrowWithLaterKeys(t *testing.T) {
	for name, pick := range map[string]func(int, *rand.Rand) int{
		"rising":  func(i int, _ *rand.Rand) int { return i },
		"falling": func(i int, _ *rand.Rand) int { return 1e6 - i },
		"random":  func(_ int, random *rand.Rand) int { return random.IntN(1e6) },
	} {
		passed := func(later int) int {
			random, table := rand.New(rand.NewPCG(1, 2)), New(0, 0)
			put(table, "b", "")
			put(table, "d", "")
			var it Iterator
			it.Reset(table.Snapshot())
			for i := range later {
				put(table, fmt.Sprintf("%c%07d", "ace"[i%3], pick(i, random)), "")
			}
			var got []byte
			for r := it.SeekGE(nil); r != nil; r = it.Next() {
				got = append(got, r.Key...)
			}
			for r := it.SeekLT(row.MaxKey); r != nil; r = it.Prev() {
				got = append(got, r.Key...)
			}
			if string(got) != "bddb" {
				t.Errorf("%s: the scans find %q", name, got)
			}
			return it.passed
		}
		if few, many := passed(1000), passed(100_000); many > 3*few {
			t.Errorf("%s: scans pass %d entries after 1,000 keys, and %d after 100,000", name, few, many)
		}
	}
}
