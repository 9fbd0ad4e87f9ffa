package main

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type dumpCommand struct {
	*app
	overwrite bool
}

func newDumpCommand(a *app) *cobra.Command {
	c := &dumpCommand{app: a}
	cmd := &cobra.Command{
		Use:   "dump STORE [FILE]",
		Short: "Write the whole store as one stream",
		Long: `Write the whole store as one checksummed stream, for 'drey restore'. It goes to
standard output if FILE is absent or -, and FILE appears only once it is whole.
The stream is neither compressed nor encrypted, whatever the store is.`,
		Example: "  drey dump app.drey | zstd > app.dump.zst",
		Args:    argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd.Context(), args[0], fileArgument(args))
		},
	}
	cmd.Flags().BoolVar(&c.overwrite, "overwrite", false, "replace FILE if it exists")
	return cmd
}

func (c *dumpCommand) run(ctx context.Context, dir, file string) error {
	if err := c.checkFile(dir, file); err != nil {
		return err
	}
	var written int64
	err := c.view(ctx, dir, nil, func(tx drey.Tx, _ drey.Bucket) error {
		return c.withProgress(task{title: "dumping", inBytes: true}, func(done *atomic.Int64) error {
			write := func(to io.Writer) (err error) {
				written, err = tx.WriteTo(meteredWriter{ctx, to, done})
				return err
			}
			if file == standardStream {
				return write(c.out)
			}
			return writeDurably(file, c.overwrite, write)
		})
	})
	switch {
	case err != nil || file == standardStream:
		return err
	case c.json:
		return c.beginJSON().Number("bytes", written).End()
	}
	c.tell("dumped %s to %s (%s)", dir, file, formatSize(written))
	return nil
}

func (c *dumpCommand) checkFile(dir, file string) error {
	switch {
	case file == "":
		return usagef("FILE is empty")
	case file == standardStream && c.stdoutTerminal:
		return usagef("a dump is not for a terminal; name a FILE, or redirect standard output")
	case file == standardStream && c.json:
		return usagef("a dump is not JSON; with --json, name a FILE")
	case file == standardStream:
		return nil
	}
	return checkOutputFile(dir, file, c.overwrite)
}
