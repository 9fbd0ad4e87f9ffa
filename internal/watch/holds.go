package watch

import "sync"

// holds counts the held commits of each version of the store's files.
type holds struct {
	mu       sync.Mutex // under which no other lock is taken
	versions map[uint64]int
}

func (h *holds) add(version uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.versions == nil {
		h.versions = map[uint64]int{}
	}
	h.versions[version]++
}

func (h *holds) remove(version uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.versions[version]--
	if h.versions[version] == 0 {
		delete(h.versions, version)
	}
}

// Pinned yields the versions whose files watchers have yet to read. A version is among
// them before Deliver returns, so it must be asked after the committers' own pins.
func (h *Hub) Pinned(yield func(version uint64) bool) {
	h.holds.mu.Lock()
	defer h.holds.mu.Unlock()
	for version := range h.holds.versions {
		if !yield(version) {
			return
		}
	}
}
