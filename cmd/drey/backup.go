package main

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type backupCommand struct {
	*app
	link, follow bool
	// lastHole is the version after the last hole that the user was told of.
	lastHole uint64
}

func newBackupCommand(a *app) *cobra.Command {
	c := &backupCommand{app: a}
	cmd := &cobra.Command{
		Use:   "backup STORE FOLDER",
		Short: "Make or refresh a copy of a store",
		Long: `Make FOLDER a copy of the store, copying and verifying only what it lacks.

FOLDER must be new, empty, or a backup of this store that was not written to
since. It opens as a store, with the same key. If a backup is interrupted, the
one before it stays usable.

If the store has a history, FOLDER also keeps what 'drey restore --from' needs to
go back to any commit of that period.`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().BoolVar(&c.link, "link", false, "share files through hard links: instant, but no guard against damage")
	cmd.Flags().BoolVar(&c.follow, "follow", false, "go on backing up each change, until interrupted")
	return cmd
}

func (c *backupCommand) run(ctx context.Context, dir, folder string) error {
	if liesIn(folder, dir) {
		return usagef("%s is the store, or lies inside it", folder)
	}
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	if c.follow {
		return s.read(func(db *drey.DB) error { return c.keepUp(ctx, s, db, folder) })
	}
	err = c.withProgress(task{title: "backing up"}, func(*atomic.Int64) error {
		return s.read(func(db *drey.DB) error { return c.backUp(ctx, db, folder) })
	})
	if err != nil {
		return err
	}
	c.reportHoles(s, folder)
	return c.printOK(folder + " is now a backup of " + dir)
}

func (c *backupCommand) backUp(ctx context.Context, db *drey.DB, folder string) error {
	if c.link { // Linked files are the store's own too, so their owner must stay.
		return db.Checkpoint(folder)
	}
	return keepingFolderOwner(folder, func() error { return db.Backup(ctx, folder) })
}
