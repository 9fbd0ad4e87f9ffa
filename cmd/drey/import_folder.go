package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/vfs"
)

func (c *importCommand) importFolder(ctx context.Context, dir, folder string) error {
	if c.fileFlags != (fileFlags{}) {
		return usagef("--key-field, --pairs, --delimiter and --skip-unknown-fields are for a file, and %s is a folder", folder)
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
					value, err := readFile(ctx, db, list.path(key), buffer, done)
					if _, ok := errors.AsType[content.SourceError](err); ok && c.skipUnreadable && !vfs.IsShortage(err) {
						unreadable = append(unreadable, err)
						continue
					}
					if err == nil {
						err = value.Put(bucket, []byte(key), time.Time{}, 0)
					}
					if err != nil {
						return nothingImported(err)
					}
					if value.Head != nil {
						buffer = value.Head
					}
					imported.keys++
					imported.bytes += value.Size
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

// readFile returns a file as a value. It adds to done as it goes.
func readFile(ctx context.Context, db *drey.DB, path string, buffer []byte, done *atomic.Int64) (value content.Input, err error) {
	file, err := openRegular(path)
	if err != nil {
		return value, unreadableFile(path, err)
	}
	defer file.Close()
	value, err = content.Begin(ctx, io.TeeReader(file, meteredWriter{ctx, io.Discard, done}), buffer)
	if err == nil {
		err = value.Finish(ctx, db)
	}
	if failure, ok := errors.AsType[content.SourceError](err); ok {
		err = unreadableFile(path, failure.Err)
	}
	return value, err
}

func unreadableFile(path string, err error) error {
	return content.SourceError{Err: fmt.Errorf("%s: %w", escape.Quote(path), withoutPath(err))}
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
