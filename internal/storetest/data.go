package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

var (
	// All is the range of every key.
	All = drey.Range{}
	// ErrGiveUp is for a transaction to fail with on purpose.
	ErrGiveUp = errors.New("the test gives up")
	// SecretKey is an encryption key.
	SecretKey = bytes.Repeat([]byte{7}, 32)
	// OtherKey is a different one.
	OtherKey = bytes.Repeat([]byte{8}, 32)
)

// Between returns the range from start up to end.
func Between(start, end string) drey.Range {
	return drey.Range{Start: []byte(start), End: []byte(end)}
}

// InRange reports whether r holds key.
func InRange(r drey.Range, key string) bool {
	return key >= string(r.Start) && (len(r.End) == 0 || key < string(r.End))
}

// Numbered returns keys that sort as their numbers do.
func Numbered(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

// Noise returns incompressible bytes that depend on the seed alone. The golden
// stores hold them, so they never change.
func Noise(seed, size int) []byte {
	random := rand.NewPCG(uint64(seed), 0)
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint64())
	}
	return data
}

// OneOf picks one of the options.
func OneOf[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// Clock moves only when told to. It starts at Epoch.
type Clock struct{ elapsed atomic.Int64 }

// Epoch is the time at which a Clock starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Now returns the clock's time.
func (c *Clock) Now() time.Time { return Epoch.Add(time.Duration(c.elapsed.Load())) }

// Advance moves the clock by d.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// Rounds is how often to repeat something: fewer times under -short.
func Rounds(usual int) int {
	if testing.Short() {
		return (usual + 2) / 3
	}
	return usual
}

// LiveHeapBytes measures the heap after a collection.
func LiveHeapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
