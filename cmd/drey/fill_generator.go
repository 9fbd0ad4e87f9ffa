package main

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"

	"github.com/dreydb/drey"
)

// generator makes rows. A key spells a number in up to 16 hex digits, which
// repeat to fill a longer one.
type generator struct {
	key, value []byte
	random     *rand.ChaCha8
	digits     int
	sorted     bool
	salt, next uint64
}

func newGenerator(f fillFlags) *generator {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], f.seed)
	random := rand.NewChaCha8(seed)
	return &generator{
		key:    make([]byte, f.keySize),
		value:  make([]byte, f.valueSize),
		random: random,
		digits: min(int(f.keySize), 16),
		sorted: f.sorted,
		salt:   random.Uint64(),
	}
}

func (g *generator) put(ctx context.Context, bucket drey.Bucket, count int64, done *atomic.Int64) error {
	for range count {
		if err := ctx.Err(); err != nil {
			return err
		}
		g.advance()
		if err := bucket.Put(g.key, g.value); err != nil {
			return err
		}
		done.Add(1)
	}
	return nil
}

func (g *generator) advance() {
	number := g.next
	g.next++
	if !g.sorted {
		number = scatter(number+g.salt, 4*g.digits)
	}
	for i := g.digits - 1; i >= 0; i-- {
		g.key[i] = "0123456789abcdef"[number&15]
		number >>= 4
	}
	for filled := g.digits; filled < len(g.key); {
		filled += copy(g.key[filled:], g.key[:filled])
	}
	_, _ = g.random.Read(g.value) // never fails
}

// scatter permutes the numbers of the given width. Each step can be undone, so
// no key comes twice and none has to be remembered.
func scatter(n uint64, bits int) uint64 {
	const odd = 0x9E3779B97F4A7C15
	mask := ^uint64(0) >> (64 - bits)
	for range 3 {
		n = n * odd & mask
		n ^= n >> (bits / 2)
	}
	return n
}
