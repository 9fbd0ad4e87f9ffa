package files

import (
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey/internal/vfs"
)

func TestCacheKeepsItsBoundAndNeverMixesUnits(t *testing.T) {
	const limit = 256 << 10
	var c cache
	random, hits := rand.New(rand.NewPCG(1, 1)), 0
	for range 3000 {
		key := cacheKey{random.Uint64N(4), random.IntN(30)}
		if data := c.get(key); data == nil {
			data = make([]byte, 2+random.IntN(limit>>(1+random.IntN(6))))
			data[0], data[1] = byte(key.file), byte(key.unit)
			c.put(key, data, random.IntN(2) == 0, limit, limit)
		} else if hits++; key != (cacheKey{uint64(data[0]), int(data[1])}) {
			t.Fatalf("%v gave unit %v", key, data[:2])
		}
		held, sets := int64(0), c.sets.Load()
		for i := 0; sets != nil && i < cacheWays*len(*sets); i++ {
			held += (*sets)[i/cacheWays].entries[i%cacheWays].Load().bytes()
		}
		if held > limit || held != c.bytes.Load() {
			t.Fatalf("holds %d bytes and counts %d", held, c.bytes.Load())
		}
	}
	if hits == 0 {
		t.Error("nothing was ever cached")
	}
}

// read reports whether a unit was in the cache, and offers it if not.
func (c *cache) read(unit int, limit int64) bool {
	key := cacheKey{1, unit}
	hit := c.get(key) != nil
	if !hit {
		c.put(key, make([]byte, 1000), false, limit, limit)
	}
	return hit
}

func TestCacheTakesToANewHotSetAfterABurst(t *testing.T) {
	const limit, hot, cold = 8 << 20, 1000, 20_000
	var c cache
	random := rand.New(rand.NewPCG(1, 1))
	for range 10 * cold {
		c.read(hot+random.IntN(cold), limit)
	}
	misses := 0
	for round := range 8 {
		for unit := range hot {
			if !c.read(unit, limit) && round == 7 {
				misses++
			}
		}
	}
	if misses > hot/100 {
		t.Errorf("%d of %d hot units are still missed", misses, hot)
	}
}

func TestOnePassOverColdUnitsEvictsNothing(t *testing.T) {
	const limit, hot = 1 << 20, 100
	var c cache
	for unit := range 3 * hot {
		c.read(unit%hot, limit)
	}
	before := c.bytes.Load()
	for unit := range 50_000 {
		c.read(hot+unit, limit)
	}
	if after := c.bytes.Load(); after != before || before == 0 {
		t.Errorf("it held %d bytes, and now holds %d", before, after)
	}
}

func TestReadersKeepWithinMappingsAndDescriptors(t *testing.T) {
	dir, err := OpenDir(vfs.Disk, t.TempDir(), Limits{Mappings: 2, MappedBytes: 99, Descriptors: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	var readers []*Reader
	for i := range 9 {
		w, err := dir.Create(Table)
		if err != nil {
			t.Fatal(err)
		}
		r := dir.NewReader(w.Ref, Table)
		if w.Write([]byte{byte(i)}) != nil || r.Map(1, 1) != nil || r.Mapped != nil && i >= 2 {
			t.Fatalf("file %d failed, or is mapped beyond the limit", i)
		}
		w.Close()
		readers = append(readers, r)
	}
	for i := range 27 {
		if got, err := readers[i%9].Read(nil, 0, 1); err != nil || int(got[0]) != i%9 || len(dir.descriptors.open) > 3 {
			t.Fatalf("read %d: %v, %v, with %d descriptors", i, got, err, len(dir.descriptors.open))
		}
	}
	for _, r := range readers {
		r.Close()
	}
	if len(dir.descriptors.open) != 0 || dir.mappings.Load() != 0 || dir.mappedBytes.Load() != 0 || dir.MemoryBytes() != 0 {
		t.Error("closed readers still hold something")
	}
}
