package dictionary

import (
	"sync"
	"sync/atomic"
)

// Cache holds expanded dictionaries, each once however many files have a copy. A
// dictionary that finds no room still works, at a tenth of the speed. The zero
// value has room for none. It is safe for concurrent use.
type Cache struct {
	// LimitBytes and OnFill are set before any other use. OnFill, if set, is told
	// that there is something for Sweep to look at.
	LimitBytes int64
	OnFill     func()

	bytes   atomic.Int64
	mu      sync.Mutex
	entries map[ID]*entry
}

type entry struct {
	expanded atomic.Pointer[Dictionary]
	// used is set if it was read since the last Sweep.
	used    atomic.Bool
	filling atomic.Bool
	// slowUses counts the strings that were unpacked while it was not expanded.
	slowUses atomic.Uint32

	id    ID
	cache *Cache
	// sources counts those that are open. The cache's lock guards it.
	sources int
}

// Open returns the source of a file that has a copy of a dictionary.
func (c *Cache) Open(id ID, file File) *Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[ID]*entry{}
	}
	e := c.entries[id]
	if e == nil {
		e = &entry{id: id, cache: c}
		c.entries[id] = e
	}
	e.sources++
	return &Source{file: file, shared: e}
}

// Bytes returns the heap that the cache holds.
func (c *Cache) Bytes() int64 { return c.bytes.Load() }

// Sweep drops the dictionaries that were not used since it was last called, and so
// makes room for those that are wanted now.
func (c *Cache) Sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if !e.used.Swap(false) {
			e.set(nil)
		}
	}
}

func (e *entry) get() *Dictionary {
	d := e.expanded.Load()
	if d != nil && !e.used.Load() {
		e.used.Store(true)
	}
	return d
}

// fill expands the dictionary if about so many bytes are free, and nobody else is
// at it. A failure is met again by the next read.
func (e *entry) fill(bytes int64, expand func() (*Dictionary, error)) {
	c := e.cache
	if c.Bytes()+bytes > c.LimitBytes || e.filling.Swap(true) {
		return
	}
	defer e.filling.Store(false)
	d, err := expand()
	if err != nil {
		return
	}
	c.mu.Lock()
	if c.Bytes()+d.memoryBytes() <= c.LimitBytes {
		e.set(d)
	}
	c.mu.Unlock()
	if c.OnFill != nil {
		c.OnFill()
	}
}

// set needs the cache's lock.
func (e *entry) set(d *Dictionary) {
	e.cache.bytes.Add(d.memoryBytes() - e.expanded.Swap(d).memoryBytes())
}

func (e *entry) release() {
	c := e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	e.sources--
	if e.sources == 0 {
		e.set(nil)
		delete(c.entries, e.id)
	}
}
