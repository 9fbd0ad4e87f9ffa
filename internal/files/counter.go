package files

import (
	"math/rand/v2"
	"sync/atomic"
)

// sampledCounter counts one event in many, at random, so that readers on different
// processors seldom write to the same memory.
type sampledCounter struct {
	_     [64]byte // keeps it off the cache lines that every read needs
	count atomic.Int64
}

const countedOneIn = 64

func (c *sampledCounter) add() {
	if rand.Uint32()%countedOneIn == 0 {
		c.count.Add(countedOneIn)
	}
}

// CacheReads estimates how many reads of a unit the cache has served, and how many it lacked.
func (d *Dir) CacheReads() (hits, misses int64) {
	return d.cacheHits.count.Load(), d.cacheMisses.count.Load()
}
