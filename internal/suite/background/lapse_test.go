package background

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// lapseTicks is how many seconds it takes for all keys to lapse that ever do.
const lapseTicks = 200

// A spread gives a key's lifetime, as a share of lapseTicks, from its place among the
// keys, its place in the order of writing and a random number, all from 0 to 1. A key
// whose share is over 1 never lapses.
type spread func(byKey, byWrite, random float64) float64

var spreads = map[string]spread{
	"evenly":            func(_, _, random float64) float64 { return random },
	"in key order":      func(byKey, _, _ float64) float64 { return byKey },
	"in written order":  func(_, byWrite, _ float64) float64 { return byWrite },
	"in ten bursts":     func(_, _, random float64) float64 { return math.Ceil(random*10) / 10 },
	"in three bursts":   func(_, _, random float64) float64 { return math.Ceil(random*3) / 3 },
	"with a long tail":  func(_, _, random float64) float64 { return math.Pow(random, 4) },
	"half of them":      func(_, _, random float64) float64 { return 2 * random },
	"four fifths":       func(_, _, random float64) float64 { return 1.25 * random },
	"some keys, slowly": func(byKey, _, random float64) float64 { return byKey/2 + random },
}

// Each shape gives the size of a key's value.
var lapseShapes = map[string]struct {
	keys       int
	valueBytes func(key int) int
}{
	"tiny":  {30_000, func(int) int { return 20 }},
	"small": {8000, func(int) int { return 300 }},
	"large": {1000, func(int) int { return 5000 }},
	"mixed": {6000, func(key int) int { return 200 + 4800*(key%10/9) }},
}

func TestAnIdleStoreRewritesAtMostTwiceItsSizeWhileKeysLapse(t *testing.T) {
	t.Parallel()
	for shapeName, shape := range lapseShapes {
		for spreadName, lifetime := range spreads {
			t.Run(fmt.Sprint(shapeName, " values ", spreadName), func(t *testing.T) {
				wantCheapLapse(t, shape.keys, shape.valueBytes, lifetime)
			})
		}
	}
}

func wantCheapLapse(t *testing.T, keys int, valueBytes func(int) int, lifetime spread) {
	s, random := storetest.InMemory(t, drey.Options{NoSync: true}, scaledDown), rand.New(rand.NewPCG(1, 2))
	var lapsing [lapseTicks + 1]float64 // the bytes that lapse at each tick
	var total float64
	s.MustUpdate(func(tx drey.Tx) {
		for i, key := range random.Perm(keys) {
			share := lifetime(float64(key)/float64(keys), float64(i)/float64(keys), random.Float64())
			name, value := storetest.Numbered(key), storetest.Noise(key, valueBytes(key))
			total += float64(len(name) + len(value))
			if share > 1 {
				storetest.Must(t, tx.Put(name, value))
				continue
			}
			ttl := time.Duration(share*lapseTicks*float64(time.Second)).Truncate(time.Millisecond) + time.Millisecond
			lapsing[(ttl-1)/time.Second] += float64(len(name) + len(value))
			storetest.Must(t, tx.PutTTL(name, value, ttl))
		}
	})
	s.Settle()
	size, before, live := s.DiskBytes(), s.Stats().BytesWritten, total
	fits := func(tenths int64) int64 { return int64(float64(size)*live/total)*tenths/10 + churnSlackBytes }
	for _, lapsed := range lapsing {
		s.Clock.Advance(time.Second)
		s.Settle()
		live -= lapsed
		storetest.WantAtMost(t, "bytes on disk meanwhile", s.DiskBytes(), fits(20))
	}
	written := s.Stats().BytesWritten - before
	t.Logf("rewrote %.2f times its size", float64(written)/float64(size))
	storetest.WantAtMost(t, "bytes written", written, 2*size)
	storetest.WantAtMost(t, "bytes on disk at the end", s.DiskBytes(), fits(12))
}
