package memtable

import (
	"sync/atomic"

	"github.com/dreydb/drey/internal/prefetch"
)

// hashIndex finds a key's first row, by linear probing. A slot is the high
// half of the key's hash and then the ref, or 0.
type hashIndex struct {
	slots atomic.Pointer[[]atomic.Uint64]
	keys  int // the writer's
}

const highHalf = 0xFFFFFFFF << 32

func (h *hashIndex) bytes() int64 { return 8 * int64(len(*h.slots.Load())) }

func startSlot(hash uint64, slots int) int { return int((hash >> 32) * uint64(slots) >> 32) }

func (h *hashIndex) prefetch(hash uint64) {
	slots := *h.slots.Load()
	prefetch.At(&slots[startSlot(hash, len(slots))], 16)
}

// probe returns the slot that holds key, or the free one where it would go.
func (h *hashIndex) probe(a *arena, key []byte, hash uint64) (*atomic.Uint64, ref) {
	slots := *h.slots.Load()
	for i := startSlot(hash, len(slots)); ; i++ {
		if i == len(slots) {
			i = 0
		}
		slot := slots[i].Load()
		if slot == 0 || (slot^hash)&highHalf == 0 && a.hasKey(ref(slot), key) {
			return &slots[i], ref(slot)
		}
	}
}

func (h *hashIndex) find(a *arena, key []byte, hash uint64) ref {
	_, first := h.probe(a, key, hash)
	return first
}

// insert puts a new key's row in the free slot that probe has just returned.
func (h *hashIndex) insert(slot *atomic.Uint64, hash uint64, added ref) {
	slot.Store(hash&highHalf | uint64(added))
	h.keys++
	if 4*h.keys > 3*len(*h.slots.Load()) {
		h.resize(2 * h.keys)
	}
}

// resize makes room for so many keys, at about two thirds full.
func (h *hashIndex) resize(keys int) {
	slots := make([]atomic.Uint64, keys+keys/2+8)
	if old := h.slots.Load(); old != nil {
		for i := range *old {
			if slot := (*old)[i].Load(); slot != 0 {
				free := startSlot(slot, len(slots))
				for slots[free].Load() != 0 {
					free = (free + 1) % len(slots)
				}
				slots[free].Store(slot)
			}
		}
	}
	h.slots.Store(&slots)
}
