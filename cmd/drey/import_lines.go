package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
	"github.com/dreydb/drey/internal/cli"
)

func (c *importCommand) importLines(ctx context.Context, dir, file string) error {
	if c.followSymlinks || c.skipUnreadable {
		return usagef("--follow-symlinks and --skip-unreadable are for a folder, not for JSON Lines")
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	from, name := c.stdin, "standard input"
	if file != standardStream {
		opened, err := cli.Await(ctx, func() (*os.File, error) { return os.Open(file) }) // it may be a pipe
		if err != nil {
			return nothingImported(fmt.Errorf("cannot read %s: %w", file, withoutPath(err)))
		}
		defer opened.Close()
		from, name = opened, file
	}
	typed := file == standardStream && c.stdinTerminal
	importing := task{title: "importing", total: remainingBytes(from), inBytes: true, hidden: typed}
	if typed {
		c.tell(`type lines such as {"key":"a","value":"b"}, and end them with Ctrl-D (on Windows, Ctrl-Z and Enter)`)
	}
	var totals jsonl.Totals
	err = c.withProgress(importing, func(done *atomic.Int64) (err error) {
		totals, err = c.storeLines(ctx, s, name, &meteredReader{ctx: ctx, from: from, done: done})
		return err
	})
	if err != nil {
		return err
	}
	if totals.Lapsed > 0 {
		c.tell("%s had lapsed already", counted(totals.Lapsed, "key"))
	}
	return c.printTally("imported", "key", tally{keys: totals.Keys, bytes: totals.ValueBytes, skipped: totals.Lapsed})
}

func (c *importCommand) storeLines(ctx context.Context, s store, name string, from io.Reader) (totals jsonl.Totals, err error) {
	// The store's clock stands still, so that the transaction's start is known.
	options := jsonl.ImportOptions{Started: time.Now(), SkipUnknownFields: c.skipUnknownFields}
	if len(c.bucket) > 0 {
		options.TopName = c.bucket[len(c.bucket)-1]
	}
	s.options.Now = func() time.Time { return options.Started }
	err = s.createOrChange(func(db *drey.DB) error {
		options.Stage = func(value io.Reader) (content.Input, error) { return content.Stage(ctx, db, value) }
		return update(ctx, db, c.bucket.create, func(bucket drey.Bucket) (err error) {
			totals, err = jsonl.Import(bucket, from, options)
			if ctx.Err() != nil {
				return nothingImported(ctx.Err())
			} else if err != nil {
				return nothingImported(fmt.Errorf("%s, %w", name, err))
			}
			return nil
		})
	})
	return totals, err
}
