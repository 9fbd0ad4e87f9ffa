package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type historyCommand struct{ *app }

func newHistoryCommand(a *app) *cobra.Command {
	c := &historyCommand{app: a}
	return &cobra.Command{
		Use:   "history STORE [PERIOD]",
		Short: "Print or set how long the store keeps its commits",
		Long: `Have the store keep what each commit did for PERIOD, such as 90m, 24h or 7d, for
'drey watch' and for restoring a backup to any commit. 0 keeps none, and drops
what there is. STORE is created if need be. Without PERIOD, print the setting.`,
		Example: "  drey history app.drey 24h",
		Args:    argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return c.print(cmd.Context(), args[0])
			}
			return c.set(cmd.Context(), args[0], args[1])
		},
	}
}

func (c *historyCommand) print(ctx context.Context, dir string) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	stats, err := s.stats()
	if err != nil {
		return err
	}
	if c.json {
		return c.beginJSON().Text("history", stats.History.String()).End()
	}
	_, err = fmt.Fprintln(c.out, stats.History)
	return err
}

func (c *historyCommand) set(ctx context.Context, dir, text string) error {
	var period lifetime
	if zero, err := time.ParseDuration(text); zero != 0 || err != nil {
		if err := period.Set(text); err != nil {
			return usagef("PERIOD is %q; %w, or 0", text, err)
		}
	}
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	if err := s.createOrChange(func(db *drey.DB) error { return db.SetHistory(time.Duration(period)) }); err != nil {
		return err
	}
	if period == 0 {
		return c.printOK(dir + " keeps no history")
	}
	return c.printOK(fmt.Sprintf("%s keeps its commits for %s", dir, &period))
}

func versionOf(db *drey.DB) (version uint64, err error) {
	err = db.View(func(tx drey.Tx) error {
		version = tx.Version()
		return nil
	})
	return version, err
}
