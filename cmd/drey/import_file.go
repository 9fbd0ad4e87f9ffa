package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
	"github.com/dreydb/drey/cmd/drey/internal/keyset"
	"github.com/dreydb/drey/cmd/drey/internal/sheet"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/cli"
)

func (c *importCommand) checkFileFlags() error {
	switch {
	case c.followSymlinks || c.skipUnreadable:
		return usagef("--follow-symlinks and --skip-unreadable are for a folder, not for a file")
	case c.pairs && c.keyField != "":
		return usagef("--pairs takes the names of fields as keys, and --key-field the value of one; give only one of them")
	case c.pairs && c.delimiter != 0:
		return usagef("--pairs is for JSON, and --delimiter for CSV")
	}
	return nil
}

func (c *importCommand) importFile(ctx context.Context, dir, file string) error {
	if err := c.checkFileFlags(); err != nil {
		return err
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
		totals, err = c.storeFile(ctx, s, name, &meteredReader{ctx: ctx, from: from, done: done})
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

func (c *importCommand) storeFile(ctx context.Context, s store, name string, from io.Reader) (totals jsonl.Totals, err error) {
	// The store's clock stands still, so that the transaction's start is known.
	options := jsonl.ImportOptions{Started: time.Now(), SkipUnknownFields: c.skipUnknownFields, KeyField: string(c.keyField), Pairs: c.pairs}
	if len(c.bucket) > 0 {
		options.TopName = c.bucket[len(c.bucket)-1]
	}
	s.options.Now = func() time.Time { return options.Started }
	err = s.createOrChange(func(db *drey.DB) error {
		options.Stage = func(value io.Reader) (content.Input, error) { return content.Stage(ctx, db, value) }
		return update(ctx, db, c.bucket.create, func(bucket drey.Bucket) (err error) {
			totals, err = c.storeDistinct(ctx, bucket, s.dir, cli.NewTextReader(from), options)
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

// storeDistinct is storeText with the search for repeated keys. That may need files, which
// go in the store's folder, since the system's temporary one may be in memory.
func (c *importCommand) storeDistinct(ctx context.Context, bucket drey.Bucket, dir string, text io.Reader, options jsonl.ImportOptions) (jsonl.Totals, error) {
	seen := keyset.New(dir)
	defer seen.Close()
	totals, err := c.storeText(bucket, text, seen, options)
	if err != nil {
		return totals, err
	}
	return totals, seen.Finish(ctx)
}

func (c *importCommand) storeText(bucket drey.Bucket, text io.Reader, seen *keyset.Set, options jsonl.ImportOptions) (totals jsonl.Totals, err error) {
	text, isJSON, err := recognise(text)
	switch {
	case err != nil:
		return totals, fmt.Errorf("line 1: %w", err)
	case isJSON && c.delimiter == 0:
		return jsonl.Import(bucket, text, seen, options)
	case c.pairs:
		return totals, errors.New(`line 1: --pairs takes a JSON object such as {"tea":"3"}; CSV needs no flag if its header is key,value`)
	case options.TopName == collections.BucketName:
		return totals, errors.New("line 1: this is not JSON, and that bucket is only for the rows of collections")
	}
	totals.Keys, totals.ValueBytes, err = sheet.Import(bucket, text, seen, sheet.Options{
		KeyField: string(c.keyField), Delimiter: rune(c.delimiter), SkipUnknownFields: c.skipUnknownFields,
	})
	return totals, err
}
