package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

type importFlags struct{ followSymlinks, skipUnreadable, skipUnknownFields bool }

func (a *app) importCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import STORE SOURCE",
		Short: "Store a folder's files, or the keys in a file of JSON Lines",
		Long: `Store what SOURCE holds. The import is one transaction, so it stores all or
nothing. It creates the store if need be, and replaces keys that exist.

From a folder, a key is a file's relative path and the value its content.
Symbolic links, special files, empty folders and the store itself are skipped,
each with a message. A file that cannot be read, or is over 1 GiB, fails the import.

A file, or - for standard input, is JSON Lines: a key or a bucket on each line.
  {"key":"a","value":"b"}
  {"bucket":"x/y","key":"c","value_base64":"/w==","expiry":"2030-01-31T12:00:00Z"}
  {"bucket":["x","y"],"sequence":7}
A line may have any length, if its value is at most 1 GiB and its key 65,535 bytes.`,
		Example: "  drey import app.drey photos/\n  drey import app.drey users.jsonl --bucket users\n  zcat rows.jsonl.gz | drey import app.drey -",
		Args:    argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, source := args[0], args[1]
			if source == standardStream {
				return a.importLines(cmd.Context(), dir, source, f)
			}
			switch info, err := os.Stat(source); {
			case err != nil:
				return nothingImported(fmt.Errorf("cannot read %s: %w", source, withoutPath(err)))
			case info.IsDir():
				return a.importFolder(cmd.Context(), dir, source, f)
			}
			return a.importLines(cmd.Context(), dir, source, f)
		},
	}
	cmd.Flags().BoolVarP(&f.followSymlinks, "follow-symlinks", "L", false, "import what symbolic links point to")
	cmd.Flags().BoolVar(&f.skipUnreadable, "skip-unreadable", false, "skip what cannot be read or is over 1 GiB, instead of failing")
	cmd.Flags().BoolVar(&f.skipUnknownFields, "skip-unknown-fields", false, "ignore other fields in JSON Lines, instead of failing")
	a.addBucketFlag(cmd)
	a.addCompressionFlag(cmd)
	return cmd
}

func (a *app) importFolder(ctx context.Context, dir, folder string, f importFlags) error {
	if f.skipUnknownFields {
		return usagef("--skip-unknown-fields is for JSON Lines, and %s is a folder", folder)
	}
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(manifestPath(folder)); err == nil && !liesIn(folder, dir) {
		a.tell("%s is a store, and this imports its files; for its keys, pipe 'drey export %[1]s -' into 'drey import %s -'", folder, dir)
	}
	// Listing comes first, so that what it finds wrong creates no store.
	list, err := a.listFolder(ctx, folder, dir, f)
	if err != nil {
		return nothingImported(err)
	}
	imported := tally{skipped: list.skipped}
	var unreadable []error
	err = a.withProgress(task{title: "importing", total: list.bytes, inBytes: true}, func(done *atomic.Int64) error {
		return s.createOrChange(func(db *drey.DB) error {
			return update(ctx, db, a.bucket.create, func(bucket drey.Bucket) error {
				var buffer []byte
				for _, key := range list.keys {
					content, err := cli.Await(ctx, func() ([]byte, error) { return readFile(list.path(key), buffer) })
					if err != nil && ctx.Err() == nil && f.skipUnreadable {
						unreadable = append(unreadable, err)
						continue
					}
					if err == nil {
						err = bucket.Put([]byte(key), content)
					}
					if err != nil {
						return nothingImported(err)
					}
					buffer = content
					imported.keys++
					imported.bytes += int64(len(content))
					done.Store(imported.bytes)
				}
				return nil
			})
		})
	})
	if err != nil {
		return err
	}
	for _, err := range unreadable {
		a.tell("skipped %v", err)
		imported.skipped++
	}
	return a.printTally("imported", "file", imported)
}

func nothingImported(err error) error { return fmt.Errorf("%w; nothing was imported", err) }

func readFile(path string, buffer []byte) ([]byte, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.Quote(path), withoutPath(err))
	}
	defer file.Close()
	content, err := readValue(file, buffer, cli.MaxValueBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.Quote(path), withoutPath(err))
	}
	return content, nil
}

// openRegular does not wait if a named pipe has taken the file's place.
func openRegular(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("it has become %s", describeType(info.Mode()))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// withoutPath returns the cause alone, for a message that names the file itself.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func describeType(mode fs.FileMode) string {
	switch {
	case mode.IsRegular():
		return "a file"
	case mode&fs.ModeSymlink != 0:
		return "a symbolic link"
	case mode.IsDir():
		return "a folder"
	case mode&fs.ModeNamedPipe != 0:
		return "a named pipe"
	case mode&fs.ModeSocket != 0:
		return "a socket"
	case mode&fs.ModeDevice != 0:
		return "a device"
	}
	return "a special file"
}
