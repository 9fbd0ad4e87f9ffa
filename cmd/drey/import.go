package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

type folderFlags struct{ followSymlinks, skipUnreadable bool }

type fileFlags struct {
	keyField                 fieldFlag
	delimiter                delimiterFlag
	pairs, skipUnknownFields bool
}

type importCommand struct {
	*app
	bucket      bucketPath
	compression compressionFlag
	folderFlags
	fileFlags
}

func newImportCommand(a *app) *cobra.Command {
	c := &importCommand{app: a}
	cmd := &cobra.Command{
		Use:   "import STORE SOURCE",
		Short: "Store a folder's files, or what is in a file of JSON or CSV",
		Long: `Store what SOURCE holds. The import is one transaction, so it stores all or
nothing. It creates the store if need be, and replaces keys that exist.

From a folder, a key is a file's relative path and the value its content.
Symbolic links, special files, empty folders and the store itself are skipped,
each with a message. A file that cannot be read fails the import.

A file, or - for standard input, is one of these:
  JSON records, one to a line or in an array    --key-field NAME stores each whole
  CSV or TSV with the header key,value          needs no flag
  CSV or TSV with any other header              --key-field NAME stores rows as JSON
  A JSON object such as {"tea":"3","milk":"1"}  --pairs takes it as keys and values
A missing or repeated key fails the import. A record may have 64 MiB, a row 8 MiB.

Without a flag, JSON is in Drey's own format: a key or a bucket on each line.
  {"key":"a","value":"b"}
  {"bucket":"x/y","key":"c","value_base64":"/w==","expiry":"2030-01-31T12:00:00Z"}
  {"bucket":["x","y"],"sequence":7}
There the later of two lines for a key wins, and a value may have any size.
A file may always have any size, and a key at most 65,535 bytes.`,
		Example: "  drey import app.drey photos/\n  drey import app.drey users.jsonl --bucket users --key-field id\n  drey import app.drey products.csv --key-field sku\n  zcat rows.jsonl.gz | drey import app.drey -",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().BoolVarP(&c.followSymlinks, "follow-symlinks", "L", false, "import what symbolic links point to")
	cmd.Flags().BoolVar(&c.skipUnreadable, "skip-unreadable", false, "skip what cannot be read, instead of failing")
	cmd.Flags().BoolVar(&c.skipUnknownFields, "skip-unknown-fields", false, "ignore other fields and columns, instead of failing")
	cmd.Flags().Var(&c.keyField, "key-field", "store each whole record or row under the value of this field or column")
	cmd.Flags().BoolVar(&c.pairs, "pairs", false, "take the fields of a JSON object as keys and values")
	cmd.Flags().Var(&c.delimiter, "delimiter", "read CSV with this between cells, or tab (default: as the header shows)")
	addBucketFlag(cmd, &c.bucket)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *importCommand) run(ctx context.Context, dir, source string) error {
	if source == standardStream {
		return c.importFile(ctx, dir, source)
	}
	switch info, err := os.Stat(source); {
	case err != nil:
		return nothingImported(fmt.Errorf("cannot read %s: %w", source, withoutPath(err)))
	case info.IsDir():
		return c.importFolder(ctx, dir, source)
	}
	return c.importFile(ctx, dir, source)
}

func nothingImported(err error) error { return fmt.Errorf("%w; nothing was imported", err) }
