package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type exportFlags struct {
	format                               exportFormat
	overwrite, skipExisting, skipInvalid bool
}

type exportCommand struct {
	*app
	bucket bucketPath
	prefix prefixFlag
	data   codec
	// keys is the range that --prefix gives.
	keys drey.Range
	exportFlags
}

func newExportCommand(a *app) *cobra.Command {
	c := &exportCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "export STORE TARGET",
		Short: "Write each key as a file in a folder, or everything as JSON Lines",
		Long: `TARGET gets JSON Lines if it is - for standard output, is a file already, or
ends in .jsonl, .ndjson or .json. Otherwise it is a folder, created if need be.

JSON Lines hold every bucket, sequence, key, value and expiry, and 'drey import'
gives them back exactly. The file appears only once it is whole.

A folder gets each key of one bucket as a file. Every key is checked first. If
one is not a plain relative path, or its file exists already, nothing is
written, unless a flag says what to do. No symbolic link inside the folder is
followed, and a file appears only once it is whole.

With --prefix, either gets only those keys of one bucket, under their whole names.`,
		Example: "  drey export app.drey photos/\n  drey export app.drey app.jsonl\n  drey export app.drey - | gzip > app.jsonl.gz",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	cmd.Flags().Var(&c.format, "format", "folder or jsonl, whatever the name of TARGET")
	cmd.Flags().BoolVar(&c.overwrite, "overwrite", false, "replace files that exist")
	cmd.Flags().BoolVar(&c.skipExisting, "skip-existing", false, "keep files that exist")
	cmd.Flags().BoolVar(&c.skipInvalid, "skip-invalid", false, "skip keys that cannot be files in this folder")
	cmd.Flags().VarP(&c.prefix, "prefix", "p", "only keys that begin with these bytes, and no buckets inside")
	cmd.Flags().BoolVarP(&c.data.hex, "hex", "x", false, "--prefix is in hex")
	addBucketFlag(cmd, &c.bucket)
	return cmd
}

func (c *exportCommand) run(ctx context.Context, dir, target string) (err error) {
	c.keys, err = c.prefix.keyRange(&c.data)
	if err != nil {
		return err
	}
	switch format, err := formatOf(target, c.format); {
	case err != nil:
		return err
	case format == asLines:
		return c.exportLines(ctx, dir, target)
	}
	return c.exportFolder(ctx, dir, target)
}

// exportFormat is a flag that says what an export makes.
type exportFormat string

const (
	asFolder exportFormat = "folder"
	asLines  exportFormat = "jsonl"
)

func (*exportFormat) Type() string     { return "format" }
func (f *exportFormat) String() string { return string(*f) }

func (f *exportFormat) Set(name string) error {
	*f = exportFormat(strings.ToLower(name))
	if *f != asFolder && *f != asLines {
		return errors.New("want folder or jsonl")
	}
	return nil
}

// formatOf tells what the user means by target: what it is, or else what its
// name suggests.
func formatOf(target string, chosen exportFormat) (exportFormat, error) {
	info, err := os.Stat(target)
	switch {
	case target == standardStream && chosen == asFolder:
		return "", usagef("a folder cannot go to standard output; write ./- for a folder of that name")
	case target == standardStream:
		return asLines, nil
	case err == nil && info.IsDir(), os.IsPathSeparator(target[len(target)-1]):
		if chosen == asLines {
			return "", usagef("%s is a folder; name a file for --format jsonl", target)
		}
		return asFolder, nil
	case chosen != "":
		return chosen, nil
	case err == nil:
		return asLines, nil
	}
	switch strings.ToLower(filepath.Ext(target)) {
	case ".jsonl", ".ndjson", ".json":
		return asLines, nil
	case ".txt", ".csv", ".tsv", ".gz", ".zst", ".xz", ".bz2", ".zip", ".tar", ".tgz":
		return "", usagef("export makes a folder or plain JSON Lines, and %s is named like neither; choose with --format", target)
	}
	return asFolder, nil
}
