package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

const minMemoryBytes = 8 << 20

// store is a store that is not open yet, with all that opening it takes.
type store struct {
	dir     string
	options drey.Options
}

// store checks the flags that bear on opening dir, and loads the key.
func (a *app) store(ctx context.Context, dir string) (store, error) {
	if a.memory != 0 && a.memory < minMemoryBytes {
		return store{}, usagef("--memory is %s; the least is 8MiB", counted(int64(a.memory), "byte"))
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return store{}, withCode(cli.ExitNoStore, fmt.Errorf("%s is %s; STORE is a folder, and is the first argument", dir, describeType(info.Mode())))
	}
	key, err := a.loadKey(ctx, a.key)
	return store{dir, drey.Options{Memory: int64(a.memory), Compression: drey.Compression(a.compression), EncryptionKey: key}}, err
}

// loadKey returns the key, or nil if none was given.
func (a *app) loadKey(ctx context.Context, source cli.KeySource) ([]byte, error) {
	key, err := cli.LoadKey(ctx, source, a.lookupEnv, cli.ParseKey)
	if err != nil && ctx.Err() == nil {
		err = withCode(cli.ExitUsage, err)
	}
	return key, err
}

// read runs work on the store without changing any file.
func (s store) read(work func(*drey.DB) error) error {
	s.options.ReadOnly = true
	db, err := drey.Open(s.dir, &s.options)
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, drey.ErrCorrupt) {
		return withCode(cli.ExitNoStore, fmt.Errorf("there is no store at %s", s.dir))
	} else if err != nil {
		return err
	}
	return closeAfter(db, work)
}

// mustExist fails unless the store exists and opens.
func (s store) mustExist() error { return s.read(func(*drey.DB) error { return nil }) }

// change runs work on a store that exists already.
func (s store) change(work func(*drey.DB) error) error {
	if err := s.mustExist(); err != nil {
		return err
	}
	return s.createOrChange(work)
}

func closeAfter(db *drey.DB, work func(*drey.DB) error) error {
	err := work(db)
	if closeErr := db.Close(); err == nil && closeErr != nil {
		return fmt.Errorf("the work is done, but closing the store failed: %w", closeErr)
	}
	return err
}

// view runs work on a snapshot of the bucket that --bucket names.
func (a *app) view(ctx context.Context, dir string, work func(drey.Tx, drey.Bucket) error) error {
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	return s.read(func(db *drey.DB) error {
		return db.View(func(tx drey.Tx) error {
			bucket, err := a.bucket.find(tx)
			if err != nil {
				return err
			}
			return work(tx, bucket)
		})
	})
}

// update runs work as one transaction, in the bucket that locate gives. It
// commits nothing once ctx has ended.
func update(ctx context.Context, db *drey.DB, locate func(drey.Tx) (drey.Bucket, error), work func(drey.Bucket) error) error {
	return db.Update(func(tx drey.Tx) error {
		bucket, err := locate(tx)
		if err != nil {
			return err
		}
		if err := work(bucket); err != nil {
			return err
		}
		return ctx.Err()
	})
}

// liesIn reports whether path is folder or lies below it, by whatever links.
// The end of path need not exist.
func liesIn(path, folder string) bool {
	target, err := os.Stat(folder)
	if err != nil {
		return false
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		shorter := filepath.Clean(path)
		if shorter == path {
			shorter = filepath.Dir(path)
		}
		return shorter != path && liesIn(shorter, folder)
	}
	// Going up by ".." is right even if the working directory was reached by a link.
	for below := fs.FileInfo(nil); ; resolved = filepath.Join(resolved, "..") {
		info, err := os.Stat(resolved)
		if err != nil || os.SameFile(info, below) {
			return false
		}
		if os.SameFile(info, target) {
			return true
		}
		below = info
	}
}
