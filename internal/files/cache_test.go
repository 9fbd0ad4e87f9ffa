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
			c.put(key, data, limit)
		} else if hits++; key != (cacheKey{uint64(data[0]), int(data[1])}) {
			t.Fatalf("%v gave unit %v", key, data[:2])
		}
		held, slots := int64(0), c.slots.Load()
		for i := 0; slots != nil && i < len(*slots); i++ {
			held += (*slots)[i].Load().bytes()
		}
		if held > limit || held != c.bytes.Load() {
			t.Fatalf("holds %d bytes and counts %d", held, c.bytes.Load())
		}
	}
	if hits == 0 {
		t.Error("nothing was ever cached")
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
