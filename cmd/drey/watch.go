package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

type watchCommand struct {
	*app
	data    codec
	after   uint64
	noWait  bool
	printed bool
}

func newWatchCommand(a *app) *cobra.Command {
	c := &watchCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "watch STORE",
		Short: "Print every change as it is committed",
		Long: `Print each change to the store as a line of JSON, in every bucket, while another
program writes.

The last change of each commit has "last":true. If the store keeps a history, give
its version to --after to go on from there later; see 'drey history'.`,
		Example: "  drey watch app.drey --after 1041 | jq -c 'select(.kind == \"put\")'",
		Args:    argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd.Context(), args[0], cmd.Flags().Changed("after"))
		},
	}
	cmd.Flags().Uint64Var(&c.after, "after", 0, "start after this `version` (default: the present one)")
	cmd.Flags().BoolVar(&c.noWait, "no-wait", false, "end once there is no more to print")
	c.data.addFlag(cmd)
	return cmd
}

func (c *watchCommand) run(ctx context.Context, dir string, afterGiven bool) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	return s.read(func(db *drey.DB) error {
		err := c.follow(ctx, db, afterGiven)
		// Without history, the writer may make some commits before it sees that it is watched.
		for !afterGiven && !c.printed && errors.Is(err, drey.ErrHistoryGone) && pause(ctx, 10*time.Millisecond) == nil {
			err = c.follow(ctx, db, false)
		}
		if errors.Is(err, drey.ErrHistoryGone) && db.Stats().History == 0 {
			return fmt.Errorf("%w (%s keeps no history; see 'drey history')", err, dir)
		}
		return err
	})
}

func (c *watchCommand) follow(ctx context.Context, db *drey.DB, afterGiven bool) (err error) {
	if !afterGiven {
		c.after, err = versionOf(db)
		if err != nil {
			return err
		}
	}
	feed, err := db.Feed(c.after)
	if err != nil {
		return err
	}
	defer feed.Close()
	return c.print(ctx, feed)
}

func (c *watchCommand) print(ctx context.Context, feed *drey.Feed) error {
	ready, cancel := context.WithCancel(ctx)
	cancel() // so that Next does not wait
	for ctx.Err() == nil {
		event, err := feed.Next(ready)
		if errors.Is(err, context.Canceled) {
			if err := c.out.Flush(); err != nil || c.noWait {
				return err
			}
			event, err = feed.Next(ctx)
		}
		var huge io.Reader
		if errors.Is(err, drey.ErrValueSize) {
			huge, err = feed.Reader()
		}
		if err == nil {
			err = jsonl.WriteEvent(c.data.beginJSON(), event, huge)
		}
		if err != nil {
			return err
		}
		c.printed = true
	}
	return ctx.Err()
}
