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
			var batch []byte
			for i := range later {
				batch = row.Append(batch, row.Inline, fmt.Appendf(nil, "%c%07d", "ace"[i%3], pick(i, random)), nil, row.Never)
			}
			table.Apply(batch)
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
			t.Logf("%s: %d entries passed after %d keys", name, it.passed, later)
			return it.passed
		}
		if few, many := passed(300), passed(30_000); many > 3*few {
			t.Errorf("%s: scans pass %d entries after 300 keys, and %d after 30,000", name, few, many)
		}
	}
}

func TestAnOldSnapshotsGetDoesNotGrowWithOverwrites(t *testing.T) {
	mostHops := func(overwrites int) (most int) {
		table, key := New(0, 0), []byte("key")
		snapshots := make([]Snapshot, overwrites+1)
		for i := range snapshots {
			put(table, "key", fmt.Sprint(i))
			snapshots[i] = table.Snapshot()
		}
		first := table.hashed.find(&table.arena, key, row.Hash(0, key))
		for i, s := range snapshots {
			var r row.Row
			if s.Get(key, row.Hash(0, key), &r); string(r.Payload) != fmt.Sprint(i) {
				t.Fatalf("snapshot %d finds %q", i, r.Payload)
			}
			_, hops := table.arena.versionBefore(table.arena.newest(first), s.end)
			most = max(most, hops)
		}
		t.Logf("%d hops after %d overwrites", most, overwrites)
		return most
	}
	if few, many := mostHops(200), mostHops(20_000); many > 3*few {
		t.Errorf("a Get follows up to %d links after 200 overwrites, and %d after 20,000", few, many)
	}
}
