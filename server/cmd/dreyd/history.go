package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/server/client"
)

func historyCommand() *cobra.Command {
	var c caller
	cmd := &cobra.Command{
		Use:   "history [PERIOD]",
		Short: "Show or set how long a running server or cluster keeps commits for feeds",
		Long: `Show how long commits are kept, and the versions that a feed can start after.
With a PERIOD, such as 24h, set it first. 0 keeps none, and drops what there is.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			set := func(context.Context, *client.Client) error { return nil }
			if len(args) > 0 {
				period, err := time.ParseDuration(args[0])
				if err != nil || period < 0 {
					return fmt.Errorf("%q is not a period; write one such as 30m or 24h, or 0", args[0])
				}
				set = func(ctx context.Context, servers *client.Client) error { return servers.SetHistory(ctx, period) }
			}
			return c.call(cmd, func(ctx context.Context, servers *client.Client) error {
				if err := set(ctx, servers); err != nil {
					return err
				}
				history, err := servers.History(ctx)
				if err != nil {
					return err
				}
				return printHistory(cmd.OutOrStdout(), history)
			})
		},
	}
	c.declare(cmd.Flags())
	return cmd
}

func printHistory(w io.Writer, history client.History) (err error) {
	if history.Period == 0 {
		_, err = fmt.Fprintln(w, "No history is kept.")
	} else {
		_, err = fmt.Fprintf(w, "Commits are kept for %v. A feed can start after any version from %d to %d.\n", history.Period, history.After, history.Version)
	}
	return err
}
