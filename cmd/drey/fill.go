package main

import (
	"context"
	"fmt"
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

type fillCommand struct {
	*app
	bucket      bucketPath
	compression compressionFlag
	fillFlags
}

func newFillCommand(a *app) *cobra.Command {
	c := &fillCommand{app: a}
	c.fillFlags = fillFlags{count: 1_000_000, keySize: 16, valueSize: 128}
	cmd := &cobra.Command{
		Use:   "fill STORE",
		Short: "Write generated keys, to try a store at size",
		Long: `Write distinct keys of hex digits with random values, creating the store if
need be. The same flags give the same data.`,
		Example: "  drey fill big.drey --count 5000 --value-size 1MiB --memory 32MiB",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	flags.VarP((*count)(&c.count), "count", "n", "`number` of keys")
	flags.Var(&c.keySize, "key-size", "bytes in each key")
	flags.Var(&c.valueSize, "value-size", "bytes in each value")
	flags.BoolVar(&c.sorted, "sorted", false, "write consecutive keys in order, instead of scattered ones")
	flags.Var((*count)(&c.batch), "batch", "commit after each `number` of keys (default: all in one transaction)")
	flags.Uint64Var(&c.seed, "seed", 1, "another `number` gives other values, and other scattered keys")
	addBucketFlag(cmd, &c.bucket)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (f fillFlags) validate() error {
	switch {
	case f.keySize < 1 || f.keySize > cli.MaxKeyBytes:
		return usagef("--key-size is %d; a key has 1 to 65,535 bytes", f.keySize)
	case f.valueSize > cli.MaxValueBytes:
		return usagef("--value-size is larger than 1 GiB, the most that fill makes")
	case f.keySize < 16 && f.count > 1<<(4*f.keySize):
		return usagef("--key-size %d allows only %s; raise it or lower --count", f.keySize, counted(1<<(4*f.keySize), "key"))
	}
	return nil
}

func (c *fillCommand) run(ctx context.Context, dir string) error {
	if err := c.validate(); err != nil {
		return err
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	if c.batch == 0 {
		c.batch = c.count
	}
	rows := newGenerator(c.fillFlags)
	var committed int64
	err = c.withProgress(task{title: "filling", total: c.count}, func(done *atomic.Int64) error {
		return s.createOrChange(func(db *drey.DB) error {
			for committed < c.count {
				batch := min(c.batch, c.count-committed)
				err := update(ctx, db, c.bucket.create, func(bucket drey.Bucket) error {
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
	return c.printTally("wrote", "key", tally{keys: c.count, bytes: c.count * int64(c.keySize+c.valueSize)})
}
