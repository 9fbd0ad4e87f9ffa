package main

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

func (c *importCommand) importFolder(ctx context.Context, dir, folder string) error {
	if c.skipUnknownFields {
		return usagef("--skip-unknown-fields is for JSON Lines, and %s is a folder", folder)
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	if _, err := os.Stat(manifestPath(folder)); err == nil && !liesIn(folder, dir) {
		c.tell("%s is a store, and this imports its files; for its keys, pipe 'drey export %[1]s -' into 'drey import %s -'", folder, dir)
	}
	// Listing comes first, so that what it finds wrong creates no store.
	list, err := c.listFolder(ctx, folder, dir)
	if err != nil {
		return nothingImported(err)
	}
	imported := tally{skipped: list.skipped}
	var unreadable []error
	err = c.withProgress(task{title: "importing", total: list.bytes, inBytes: true}, func(done *atomic.Int64) error {
		return s.createOrChange(func(db *drey.DB) error {
			return update(ctx, db, c.bucket.create, func(bucket drey.Bucket) error {
				var buffer []byte
				for _, key := range list.keys {
					content, err := cli.Await(ctx, func() ([]byte, error) { return readFile(list.path(key), buffer) })
					if err != nil && ctx.Err() == nil && c.skipUnreadable {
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
		c.tell("skipped %v", err)
		imported.skipped++
	}
	return c.printTally("imported", "file", imported)
}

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
