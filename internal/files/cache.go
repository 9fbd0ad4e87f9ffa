package files

import (
	"math/bits"
	"sync/atomic"
)

// cache holds decoded units of the files that cannot be read in place. It takes no
// lock: a unit may live in one of the ways of a set, and evicting is forgetting a
// pointer, so bytes that were lent stay valid.
//
// A unit that is read once is seldom read again, so one may be let in only at its
// second read. Each set has a clock, which spares a unit that was read since its
// hand last came by, and a further hand goes over all sets to keep to the size.
type cache struct {
	sets  atomic.Pointer[[]cacheSet] // made at the first put
	bytes atomic.Int64
	hand  atomic.Uint32
}

// A cacheSet is one line of the processor's cache, so a miss touches nothing else.
type cacheSet struct {
	entries [cacheWays]atomic.Pointer[cacheEntry]
	// tags has part of the hash of each entry's key. It is only a hint.
	tags [cacheWays]atomic.Uint32
	// refused has the tags of units that were lately turned away.
	refused [cacheWays - 1]atomic.Uint32
	hand    atomic.Uint32
}

type cacheKey struct {
	file uint64
	unit int
}

type cacheEntry struct {
	key  cacheKey
	data []byte
	hit  atomic.Bool // read since a hand last passed by
}

const (
	cacheWays        = 4
	typicalUnitBytes = 512
	// entryBytes is what an entry takes besides its data, with its part of a set.
	entryBytes = 64
)

func (k cacheKey) place(sets []cacheSet) (set *cacheSet, tag uint32) {
	high, low := bits.Mul64(k.file<<24+uint64(k.unit)+1, 0x9E3779B97F4A7C15)
	hash := (high ^ low) * 0xD6E8FEB86659FD93
	index, _ := bits.Mul64(hash, uint64(len(sets)))
	return &sets[index], uint32(hash>>16) | 1
}

func (c *cache) get(key cacheKey) []byte {
	sets := c.sets.Load()
	if sets == nil {
		return nil
	}
	set, tag := key.place(*sets)
	for way := range cacheWays {
		if set.tags[way].Load() != tag {
			continue
		}
		if entry := set.entries[way].Load(); entry != nil && entry.key == key {
			if !entry.hit.Load() {
				entry.hit.Store(true)
			}
			return entry.data
		}
	}
	return nil
}

// put offers a unit, and reports whether it was taken. Unless it is sure to be read
// again, that is only if it was offered lately too.
func (c *cache) put(key cacheKey, data []byte, sure bool, limitBytes, freeBytes int64) bool {
	if size := int64(cap(data)); size > freeBytes/2 || size > freeBytes/4 && !sure {
		return false
	}
	if c.sets.Load() == nil {
		fresh := make([]cacheSet, limitBytes/typicalUnitBytes/cacheWays+1)
		c.sets.CompareAndSwap(nil, &fresh)
	}
	sets := *c.sets.Load()
	set, tag := key.place(sets)
	if !sure && !set.refusedLately(tag) {
		return false
	}
	way := set.victim()
	c.replace(&set.entries[way], &cacheEntry{key: key, data: data})
	set.tags[way].Store(tag)
	for tries := 0; c.bytes.Load() > freeBytes && tries < 2*len(sets); tries++ {
		c.sweep(&sets[c.hand.Add(1)%uint32(len(sets))])
	}
	return true
}

// refusedLately reports whether a tag was turned away, and if not, remembers it.
func (s *cacheSet) refusedLately(tag uint32) bool {
	for i := range s.refused {
		if s.refused[i].Load() == tag {
			return true
		}
	}
	s.refused[s.hand.Add(1)%uint32(len(s.refused))].Store(tag)
	return false
}

// victim picks an empty way, or the next that was not read since it was last spared.
func (s *cacheSet) victim() (way uint32) {
	for way := range uint32(cacheWays) {
		if s.entries[way].Load() == nil {
			return way
		}
	}
	for range cacheWays + 1 {
		way = s.hand.Add(1) % cacheWays
		if entry := s.entries[way].Load(); entry == nil || !entry.hit.Swap(false) {
			break
		}
	}
	return way
}

func (c *cache) sweep(set *cacheSet) {
	for way := range set.entries {
		if entry := set.entries[way].Load(); entry != nil && !entry.hit.Swap(false) {
			c.replace(&set.entries[way], nil)
		}
	}
}

func (c *cache) clear() {
	if sets := c.sets.Load(); sets != nil {
		for i := range *sets {
			for way := range cacheWays {
				c.replace(&(*sets)[i].entries[way], nil)
			}
		}
	}
}

func (c *cache) replace(slot *atomic.Pointer[cacheEntry], entry *cacheEntry) {
	c.bytes.Add(entry.bytes() - slot.Swap(entry).bytes())
}

func (e *cacheEntry) bytes() int64 {
	if e == nil {
		return 0
	}
	return int64(cap(e.data)) + entryBytes
}
