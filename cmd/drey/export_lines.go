package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

func (c *exportCommand) exportLines(ctx context.Context, dir, file string) error {
	if c.skipExisting || c.skipInvalid {
		return usagef("--skip-existing and --skip-invalid are for a folder, not for JSON Lines")
	}
	if file != standardStream {
		if err := checkOutputFile(dir, file, c.overwrite); err != nil {
			return err
		}
	}
	var totals jsonl.Totals
	exporting := task{title: "exporting", inBytes: true, hidden: file == standardStream && c.stdoutTerminal}
	err := c.view(ctx, dir, c.bucket, func(tx drey.Tx, bucket drey.Bucket) error {
		return c.withProgress(exporting, func(done *atomic.Int64) error {
			write := func(to io.Writer) (err error) {
				out := bufio.NewWriterSize(meteredWriter{ctx, to, done}, outputChunkBytes)
				if c.prefix == "" {
					totals, err = jsonl.Export(out, tx, bucket)
				} else {
					totals, err = jsonl.ExportKeys(out, tx, bucket, c.keys)
				}
				if err != nil {
					_ = jsonl.MarkFailed(out, err) // out keeps the error
				}
				return cmp.Or(err, out.Flush())
			}
			if file == standardStream {
				return write(c.out)
			}
			err := writeDurably(file, c.overwrite, write)
			if err != nil && !errors.Is(err, errNotDurable) {
				return fmt.Errorf("%w; nothing was exported", err)
			}
			return err
		})
	})
	if err != nil || file == standardStream {
		return err
	}
	return c.printTally("exported", "key", tally{keys: totals.Keys, bytes: totals.ValueBytes})
}
