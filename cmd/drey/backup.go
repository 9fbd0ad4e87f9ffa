package main

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

func (a *app) backupCommand() *cobra.Command {
	var link bool
	cmd := &cobra.Command{
		Use:   "backup STORE FOLDER",
		Short: "Make or refresh a copy of a store",
		Long: `Make FOLDER a copy of the store, copying and verifying only what it lacks.

FOLDER must be new, empty, or a backup of this store that was not written to
since. It opens as a store, with the same key. If a backup is interrupted, the
one before it stays usable.`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return a.backup(cmd.Context(), args[0], args[1], link) },
	}
	cmd.Flags().BoolVar(&link, "link", false, "share files through hard links: instant, but no guard against damage")
	return cmd
}

func (a *app) backup(ctx context.Context, dir, folder string, link bool) error {
	if liesIn(folder, dir) {
		return usagef("%s is the store, or lies inside it", folder)
	}
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	err = a.withProgress(task{title: "backing up"}, func(*atomic.Int64) error {
		return s.read(func(db *drey.DB) error {
			if link { // Linked files are the store's own too, so their owner must stay.
				return db.Checkpoint(folder)
			}
			return keepingFolderOwner(folder, func() error { return db.Backup(ctx, folder) })
		})
	})
	if err != nil {
		return err
	}
	return a.printOK(folder + " is now a backup of " + dir)
}
