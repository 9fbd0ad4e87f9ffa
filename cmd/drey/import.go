package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

type importFlags struct{ followSymlinks, skipUnreadable, skipUnknownFields bool }

type importCommand struct {
	*app
	bucket      bucketPath
	compression compressionFlag
	importFlags
}

func newImportCommand(a *app) *cobra.Command {
	c := &importCommand{app: a}
	cmd := &cobra.Command{
		Use:   "import STORE SOURCE",
		Short: "Store a folder's files, or the keys in a file of JSON Lines",
		Long: `Store what SOURCE holds. The import is one transaction, so it stores all or
nothing. It creates the store if need be, and replaces keys that exist.

From a folder, a key is a file's relative path and the value its content.
Symbolic links, special files, empty folders and the store itself are skipped,
each with a message. A file that cannot be read fails the import.

A file, or - for standard input, is JSON Lines: a key or a bucket on each line.
  {"key":"a","value":"b"}
  {"bucket":"x/y","key":"c","value_base64":"/w==","expiry":"2030-01-31T12:00:00Z"}
  {"bucket":["x","y"],"sequence":7}
A file, a line and a value may have any size, and a key at most 65,535 bytes.`,
		Example: "  drey import app.drey photos/\n  drey import app.drey users.jsonl --bucket users\n  zcat rows.jsonl.gz | drey import app.drey -",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().BoolVarP(&c.followSymlinks, "follow-symlinks", "L", false, "import what symbolic links point to")
	cmd.Flags().BoolVar(&c.skipUnreadable, "skip-unreadable", false, "skip what cannot be read, instead of failing")
	cmd.Flags().BoolVar(&c.skipUnknownFields, "skip-unknown-fields", false, "ignore other fields in JSON Lines, instead of failing")
	addBucketFlag(cmd, &c.bucket)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *importCommand) run(ctx context.Context, dir, source string) error {
	if source == standardStream {
		return c.importLines(ctx, dir, source)
	}
	switch info, err := os.Stat(source); {
	case err != nil:
		return nothingImported(fmt.Errorf("cannot read %s: %w", source, withoutPath(err)))
	case info.IsDir():
		return c.importFolder(ctx, dir, source)
	}
	return c.importLines(ctx, dir, source)
}

func nothingImported(err error) error { return fmt.Errorf("%w; nothing was imported", err) }
