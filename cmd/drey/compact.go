package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type compactCommand struct {
	*app
	compression compressionFlag
}

func newCompactCommand(a *app) *cobra.Command {
	c := &compactCommand{app: a}
	cmd := &cobra.Command{
		Use:   "compact STORE",
		Short: "Settle the store and reclaim space now",
		Long: `Settle the store and reclaim space now. An open store does both by itself.

The store keeps its compression. With --compression, all that it holds is brought
to that level, which later commands then keep.`,
		Example: "  drey compact app.drey --compression best",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *compactCommand) run(ctx context.Context, dir string) error {
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	// Measured while closed to writers, so that neither figure counts work in progress.
	before, err := s.stats()
	if err != nil {
		return err
	}
	err = c.withProgress(task{title: "compacting"}, func(*atomic.Int64) error {
		return s.createOrChange(func(db *drey.DB) error { return db.Compact(ctx) })
	})
	if err != nil {
		return err
	}
	after, err := s.stats()
	if err != nil {
		return fmt.Errorf("the store is compacted, but measuring it failed: %w", err)
	}
	if c.json {
		return c.beginJSON().Number("disk_bytes_before", before.DiskBytes).Number("disk_bytes", after.DiskBytes).End()
	}
	c.tell("compacted %s from %s to %s", dir, formatSize(before.DiskBytes), formatSize(after.DiskBytes))
	return nil
}
