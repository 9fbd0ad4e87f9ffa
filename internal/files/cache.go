package files

import (
	"math/bits"
	"sync/atomic"
)

// cache holds decoded units of the files that cannot be read in place. It
// takes no lock: a key may live in one of a few neighbouring slots, and
// evicting is forgetting a pointer, so bytes that were lent stay valid.
type cache struct {
	slots atomic.Pointer[[]atomic.Pointer[cacheEntry]] // made at the first put
	bytes atomic.Int64
	hand  atomic.Uint32 // where eviction for size goes on
}

type cacheKey struct {
	file uint64
	unit int
}

type cacheEntry struct {
	key  cacheKey
	data []byte
	hit  atomic.Bool // read since eviction last passed by
}

const (
	cacheWays        = 4
	typicalUnitBytes = 4 << 10
)

func (k cacheKey) ways(slots []atomic.Pointer[cacheEntry]) []atomic.Pointer[cacheEntry] {
	hash := (k.file<<20 + uint64(k.unit)) * 0x9E3779B97F4A7C15
	set, _ := bits.Mul64(hash, uint64(len(slots)/cacheWays))
	return slots[set*cacheWays:][:cacheWays]
}

func (c *cache) get(key cacheKey) []byte {
	slots := c.slots.Load()
	if slots == nil {
		return nil
	}
	ways := key.ways(*slots)
	for i := range ways {
		if entry := ways[i].Load(); entry != nil && entry.key == key {
			if !entry.hit.Load() {
				entry.hit.Store(true)
			}
			return entry.data
		}
	}
	return nil
}

func (c *cache) put(key cacheKey, data []byte, limitBytes int64) {
	if int64(cap(data)) > limitBytes/4 {
		return
	}
	if c.slots.Load() == nil {
		fresh := make([]atomic.Pointer[cacheEntry], limitBytes/typicalUnitBytes+cacheWays)
		c.slots.CompareAndSwap(nil, &fresh)
	}
	slots := *c.slots.Load()
	c.replace(victim(key.ways(slots)), &cacheEntry{key: key, data: data})
	for tries := 0; c.bytes.Load() > limitBytes && tries < 2*len(slots); tries++ {
		slot := &slots[c.hand.Add(1)%uint32(len(slots))]
		if entry := slot.Load(); entry != nil && !entry.hit.Swap(false) {
			c.replace(slot, nil)
		}
	}
}

func (c *cache) clear() {
	if slots := c.slots.Load(); slots != nil {
		for i := range *slots {
			c.replace(&(*slots)[i], nil)
		}
	}
}

// victim picks an empty slot, or one that was not read since it was last spared.
func victim(ways []atomic.Pointer[cacheEntry]) *atomic.Pointer[cacheEntry] {
	for i := range ways {
		if ways[i].Load() == nil {
			return &ways[i]
		}
	}
	for i := range ways {
		if entry := ways[i].Load(); entry == nil || !entry.hit.Swap(false) {
			return &ways[i]
		}
	}
	return &ways[0]
}

func (c *cache) replace(slot *atomic.Pointer[cacheEntry], entry *cacheEntry) {
	c.bytes.Add(entry.bytes() - slot.Swap(entry).bytes())
}

func (e *cacheEntry) bytes() int64 {
	if e == nil {
		return 0
	}
	return int64(cap(e.data))
}
