// Package enginetest makes a store small enough for tests to reach every path,
// and gives it a disk that shows what it did.
package enginetest

import (
	"time"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/tree"
)

// LargeValueBytes is the least value that a [Tiny] store keeps in a value file.
const LargeValueBytes = 100

// Tiny makes a few kilobytes do what takes gigabytes: flush, merge, spill, and
// fill value files. It starts no goroutine and consults no timer, so background
// work happens only in Step, which finds the store idle.
func Tiny(c *engine.Config) {
	c.Table.BlockBytes, c.Table.Rows, c.Table.TableBytes, c.Table.BufferBytes = 128, 64, 4096, 1024
	c.MemtableBytes, c.StepBytes = 8192, 2048
	c.LargeValueBytes, c.ValueFileBytes, c.InlineBytes, c.PointedBytes = LargeValueBytes, 4096, 400, 8192
	c.BatchBytes, c.SpillBytes, c.CarriedBytes = 4096, 4096, 1024
	c.MinPackedBytes, c.Cores, c.Crew = 32<<10, 4, tree.NewCrew(2)
	c.Files.CacheBytes = 16 << 10
	c.Manual, c.FlushAge, c.IdleAge = true, 0, 0
}

// Background gives a [Tiny] store its goroutines back, with short waits.
func Background(c *engine.Config) {
	c.Manual, c.FlushAge, c.IdleAge = false, 5*time.Millisecond, time.Millisecond
}

// Unmapped makes every read a pread.
func Unmapped(c *engine.Config) { c.Files.Mappings = 0 }
