package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

type checkCommand struct{ *app }

func newCheckCommand(a *app) *cobra.Command {
	c := &checkCommand{app: a}
	return &cobra.Command{
		Use:   "check STORE",
		Short: "Verify every checksum and invariant",
		Long:  "Verify every checksum and invariant, changing nothing. Damage gives exit code 6.",
		Args:  argumentsInUse,
		RunE:  func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
}

func (c *checkCommand) run(ctx context.Context, dir string) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	err = c.withProgress(task{title: "checking"}, func(*atomic.Int64) error {
		return s.read(func(db *drey.DB) error { return checkAndAdvise(ctx, db) })
	})
	if c.json && codeOf(err) == cli.ExitCorrupt {
		_ = c.beginJSON().Literal("ok", "false").Text("error", err.Error()).End() // the damage matters more
	}
	if err != nil {
		return err
	}
	return c.printOK("no damage found in " + dir)
}

// checkAndAdvise adds to a report of damage what its reader would otherwise get wrong.
func checkAndAdvise(ctx context.Context, db *drey.DB) error {
	err := db.Check(ctx)
	if !errors.Is(err, drey.ErrCorrupt) {
		return err
	}
	err = fmt.Errorf("%w. The check stops there, so other files may be damaged too", err)
	if db.RestoreSpans() != nil {
		return fmt.Errorf("%w. This is itself a backup, which backing up again does not mend: back up into a new folder", err)
	}
	return err
}
