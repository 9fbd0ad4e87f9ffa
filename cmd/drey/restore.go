package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

type restoreCommand struct {
	*app
	compression compressionFlag
	overwrite   bool
	backup      backupFlags
}

func newRestoreCommand(a *app) *cobra.Command {
	c := &restoreCommand{app: a}
	cmd := &cobra.Command{
		Use:   "restore STORE [FILE]",
		Short: "Fill a store from a dump, or make one from a backup",
		Long: `Fill a store from a stream that 'drey dump' wrote, in one transaction. It comes
from standard input if FILE is absent or -. STORE is created if need be. A stream
that is cut or altered gives exit code 6 and changes nothing.

With --from, make STORE anew from a folder of 'drey backup'. If the store had a
history, --at or --version goes back to any commit that 'drey stats' shows for
that folder.`,
		Example: "  drey restore app.drey --from /backups/app --at 2026-03-01T14:05:00Z\n" +
			"  zstd -d < app.dump.zst | drey restore app.drey\n  drey dump plain.drey | drey restore secret.drey --key-file app.key",
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.backup.check(cmd, args); err != nil {
				return err
			}
			if c.backup.from != "" {
				return c.restoreBackup(cmd.Context(), args[0])
			}
			return c.run(cmd.Context(), args[0], fileArgument(args))
		},
	}
	cmd.Flags().BoolVar(&c.overwrite, "overwrite", false, "replace everything in a store that is not empty")
	c.backup.add(cmd)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *restoreCommand) run(ctx context.Context, dir, file string) error {
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	from, err := c.openDump(ctx, file)
	if err != nil {
		return err
	}
	defer from.Close()
	var read int64
	err = c.withProgress(task{title: "restoring", total: remainingBytes(from), inBytes: true}, func(done *atomic.Int64) error {
		defer func() { read = done.Load() }()
		return s.createOrChange(func(db *drey.DB) error {
			return c.restoreInto(ctx, db, &meteredReader{ctx: ctx, from: from, done: done})
		})
	})
	switch {
	case err != nil:
		return err
	case c.json:
		return c.beginJSON().Number("bytes", read).End()
	}
	c.tell("restored %s from a dump of %s", dir, formatSize(read))
	return nil
}

func (c *restoreCommand) openDump(ctx context.Context, file string) (io.ReadCloser, error) {
	switch {
	case file == "":
		return nil, usagef("FILE is empty")
	case file == standardStream && c.stdinTerminal:
		return nil, usagef("a dump cannot be typed; name a FILE, or redirect standard input")
	case file == standardStream:
		return io.NopCloser(c.stdin), nil
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return nil, usagef("%s is a folder, not a dump; a backup is a store already, which opens as it is, and --from restores a copy of it", file)
	}
	return cli.Await(ctx, func() (io.ReadCloser, error) { return os.Open(file) }) // it may be a pipe
}

func (c *restoreCommand) restoreInto(ctx context.Context, db *drey.DB, from io.Reader) error {
	return db.Update(func(tx drey.Tx) error {
		var err error
		if !c.overwrite {
			err = mustBeEmpty(tx)
		}
		if errors.Is(err, errNotEmpty) {
			return usagef("%w; --overwrite replaces everything in it", err)
		}
		if err == nil {
			err = tx.Restore(from)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was restored", err)
		}
		return nil
	})
}
