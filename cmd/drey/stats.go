package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type statsCommand struct{ *app }

func newStatsCommand(a *app) *cobra.Command {
	c := &statsCommand{app: a}
	return &cobra.Command{
		Use:   "stats STORE",
		Short: "Print the store's size and shape",
		Long: `Print the bytes on disk, the estimated part that waits to be reclaimed, the memory
that opening the store takes, and its numbers of sorted runs, tables and value files.
Also print about how many keys all its buckets have, its version, what history it
has, and for a backup what it can restore.`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
}

func (c *statsCommand) run(ctx context.Context, dir string) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	var stats drey.Stats
	var kept past
	err = s.read(func(db *drey.DB) (err error) {
		stats = db.Stats()
		kept = past{stats: stats, spans: db.RestoreSpans()}
		kept.version, err = versionOf(db)
		return err
	})
	if err != nil {
		return err
	}
	if err := c.print(counters(stats), kept); err != nil {
		return err
	}
	return stats.BackgroundError
}

type counter struct {
	name  string
	value int64
}

// counters leaves out what counts activity since Open, which here is none.
func counters(stats drey.Stats) []counter {
	list := []counter{
		{"disk_bytes", stats.DiskBytes},
		{"garbage_bytes", stats.GarbageBytes},
		{"memory_bytes", stats.MemoryBytes},
		{"runs", int64(stats.Runs)},
		{"tables", int64(stats.Tables)},
		{"value_files", int64(stats.ValueFiles)},
	}
	if stats.EstimatedKeys >= 0 {
		list = append(list, counter{"estimated_keys", stats.EstimatedKeys})
	}
	return list
}

func (c *statsCommand) print(list []counter, kept past) error {
	if c.json {
		line := c.beginJSON()
		for _, c := range list {
			line.Number(c.name, c.value)
		}
		kept.addTo(line)
		return line.End()
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	for _, c := range list {
		value := humanize.Comma(c.value)
		if strings.Contains(c.name, "bytes") {
			value = formatSize(c.value)
		}
		fmt.Fprintf(table, "%s\t%s\n", strings.ReplaceAll(c.name, "_", " "), value)
	}
	kept.printTo(table)
	return table.Flush()
}
