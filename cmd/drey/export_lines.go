package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

// exportFormat is a flag that says what an export makes.
type exportFormat string

const (
	asFolder exportFormat = "folder"
	asLines  exportFormat = "jsonl"
)

func (*exportFormat) Type() string     { return "format" }
func (f *exportFormat) String() string { return string(*f) }

func (f *exportFormat) Set(name string) error {
	if *f = exportFormat(strings.ToLower(name)); *f != asFolder && *f != asLines {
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

func (a *app) exportLines(ctx context.Context, dir, file string, f exportFlags) error {
	if f.skipExisting || f.skipInvalid {
		return usagef("--skip-existing and --skip-invalid are for a folder, not for JSON Lines")
	}
	if file != standardStream {
		if err := checkOutputFile(dir, file, f.overwrite); err != nil {
			return err
		}
	}
	var totals jsonl.Totals
	exporting := task{title: "exporting", inBytes: true, hidden: file == standardStream && a.stdoutTerminal}
	err := a.view(ctx, dir, func(tx drey.Tx, bucket drey.Bucket) error {
		return a.withProgress(exporting, func(done *atomic.Int64) error {
			write := func(to io.Writer) (err error) {
				out := bufio.NewWriterSize(meteredWriter{ctx, to, done}, outputChunkBytes)
				if totals, err = jsonl.Export(out, tx, bucket); err != nil {
					_ = jsonl.MarkFailed(out, err) // out keeps the error
				}
				return cmp.Or(err, out.Flush())
			}
			if file == standardStream {
				return write(a.out)
			}
			if err := writeDurably(file, f.overwrite, write); err != nil {
				return fmt.Errorf("%w; nothing was exported", err)
			}
			return nil
		})
	})
	if err != nil || file == standardStream {
		return err
	}
	return a.printTally("exported", "key", tally{keys: totals.Keys, bytes: totals.ValueBytes})
}
