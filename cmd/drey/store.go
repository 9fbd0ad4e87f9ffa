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
	"github.com/dreydb/drey/internal/files"
)

// store is a store that is not open yet, with all that opening it takes.
type store struct {
	dir     string
	options drey.Options
}

// read runs work on the store without changing any file, beside any program that writes to it.
func (s store) read(work func(*drey.DB) error) error {
	s.dir = storeIn(s.dir)
	following := s.options
	following.Follow = true
	var db *drey.DB
	err := awaitBackup(context.Background(), func() (err error) {
		db, err = drey.Open(s.dir, &following)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) { // The file system lacks the locks that following takes.
		return s.readAlone(work)
	}
	return s.useOpened(db, err, func(db *drey.DB) error { return explainLoss(db, work(db)) })
}

// explainLoss returns err, unless that reports damage and a writer of the earlier release
// has begun meanwhile. Such a writer removes files under a follower, and the store is sound.
func explainLoss(follower *drey.DB, err error) error {
	if errors.Is(err, drey.ErrCorrupt) {
		if cause := follower.Sync(); errors.Is(cause, drey.ErrLocked) {
			return cause
		}
	}
	return err
}

// storeIn returns dir, unless that is the folder of a cluster's member, whose keys are in a
// store within it.
func storeIn(dir string) string {
	isStore := func(path string) bool {
		_, err := os.Stat(filepath.Join(path, files.ManifestName))
		return err == nil
	}
	if data := filepath.Join(dir, "data"); !isStore(dir) && isStore(data) && isStore(filepath.Join(dir, "log")) {
		return data
	}
	return dir
}

// readAlone is read for a store that no program has open for writing, and keeps it so.
func (s store) readAlone(work func(*drey.DB) error) error {
	s.options.ReadOnly = true
	db, err := drey.Open(s.dir, &s.options)
	return s.useOpened(db, err, work)
}

// useOpened runs work on what Open has returned.
func (s store) useOpened(db *drey.DB, err error, work func(*drey.DB) error) error {
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, drey.ErrCorrupt) {
		return withCode(cli.ExitNoStore, fmt.Errorf("there is no store at %s", s.dir))
	} else if err != nil {
		return err
	}
	return closeAfter(db, work)
}

// mustExist fails unless the store exists and opens.
func (s store) mustExist() error { return s.readAlone(func(*drey.DB) error { return nil }) }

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

// update runs work as one transaction, in the bucket that locate gives. It
// commits nothing once ctx has ended.
func update(ctx context.Context, db *drey.DB, locate func(drey.Tx) (drey.Bucket, error), work func(drey.Bucket) error) error {
	return db.UpdateContext(ctx, func(tx drey.Tx) error {
		bucket, err := locate(tx)
		if err != nil {
			return err
		}
		return work(bucket)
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

func (s store) stats() (stats drey.Stats, err error) {
	err = s.read(func(db *drey.DB) error {
		stats = db.Stats()
		return nil
	})
	return stats, err
}
