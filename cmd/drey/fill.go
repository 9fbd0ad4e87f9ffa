package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

type fillFlags struct {
	count, batch       int64
	keySize, valueSize cli.Size
	seed               uint64
	sorted             bool
}

func (a *app) fillCommand() *cobra.Command {
	f := fillFlags{count: 1_000_000, keySize: 16, valueSize: 128}
	cmd := &cobra.Command{
		Use:   "fill STORE",
		Short: "Write generated keys, to try a store at size",
		Long: `Write distinct keys of hex digits with random values, creating the store if
need be. The same flags give the same data.`,
		Example: "  drey fill big.drey --count 5000 --value-size 1MiB --memory 32MiB",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.fill(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.VarP((*count)(&f.count), "count", "n", "`number` of keys")
	flags.Var(&f.keySize, "key-size", "bytes in each key")
	flags.Var(&f.valueSize, "value-size", "bytes in each value")
	flags.BoolVar(&f.sorted, "sorted", false, "write consecutive keys in order, instead of scattered ones")
	flags.Var((*count)(&f.batch), "batch", "commit after each `number` of keys (default: all in one transaction)")
	flags.Uint64Var(&f.seed, "seed", 1, "another `number` gives other values, and other scattered keys")
	a.addBucketFlag(cmd)
	a.addCompressionFlag(cmd)
	return cmd
}

func (f fillFlags) validate() error {
	switch {
	case f.keySize < 1 || f.keySize > cli.MaxKeyBytes:
		return usagef("--key-size is %d; a key has 1 to 65,535 bytes", f.keySize)
	case f.valueSize > cli.MaxValueBytes:
		return usagef("--value-size is %w", errValueSize)
	case f.keySize < 16 && f.count > 1<<(4*f.keySize):
		return usagef("--key-size %d allows only %s; raise it or lower --count", f.keySize, counted(1<<(4*f.keySize), "key"))
	}
	return nil
}

func (a *app) fill(ctx context.Context, dir string, f fillFlags) error {
	if err := f.validate(); err != nil {
		return err
	}
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	if f.batch == 0 {
		f.batch = f.count
	}
	rows := newGenerator(f)
	var committed int64
	err = a.withProgress(task{title: "filling", total: f.count}, func(done *atomic.Int64) error {
		return s.createOrChange(func(db *drey.DB) error {
			for committed < f.count {
				batch := min(f.batch, f.count-committed)
				err := update(ctx, db, a.bucket.create, func(bucket drey.Bucket) error {
					return rows.put(ctx, bucket, batch, done)
				})
				if err != nil {
					return fmt.Errorf("%w; %s committed before that", err, counted(committed, "key"))
				}
				committed += batch
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return a.printTally("wrote", "key", tally{keys: f.count, bytes: f.count * int64(f.keySize+f.valueSize)})
}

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
