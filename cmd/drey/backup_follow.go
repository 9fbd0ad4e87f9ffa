package main

import (
	"context"
	"errors"
	"time"

	"github.com/dreydb/drey"
)

const (
	// followPause leaves most of the promised second for the backup itself.
	followPause = 200 * time.Millisecond
	// An idle store is backed up all the same after idlePause, so that the folder drops
	// what has grown old.
	idlePause = time.Minute
)

// keepUp backs up again whenever the store has changed, until ctx ends or that fails.
func (c *backupCommand) keepUp(ctx context.Context, s store, db *drey.DB, folder string) error {
	var (
		backedUp uint64
		at       time.Time
		waiting  bool
	)
	for {
		err := db.Sync() // which tells if the store can no longer be followed
		if err != nil {
			return err
		}
		version, err := versionOf(db)
		if err != nil {
			return err
		}
		if version != backedUp || time.Since(at) > idlePause {
			switch err := c.backUp(ctx, db, folder); {
			case errors.Is(err, drey.ErrLocked):
				if !waiting {
					c.tell("%s is in use; waiting for it", folder)
				}
				waiting = true
			case err != nil:
				return err
			default:
				if at.IsZero() {
					c.tell("%s is now a backup of %s, and follows it", folder, s.dir)
				}
				backedUp, at, waiting = version, time.Now(), false
				c.reportHoles(s, folder)
			}
		}
		if err := pause(ctx, followPause); err != nil {
			return err
		}
	}
}

// awaitBackup calls read again for a second while its folder is locked, since a backup that
// follows its store has the folder for a moment at a time.
func awaitBackup(ctx context.Context, read func() error) error {
	const tries, nap = 40, 25 * time.Millisecond
	err := read()
	for try := 0; try < tries && errors.Is(err, drey.ErrLocked) && pause(ctx, nap) == nil; try++ {
		err = read()
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// reportHoles tells once of each hole in what the folder can restore.
func (c *backupCommand) reportHoles(s store, folder string) {
	s.dir = folder
	_ = s.read(func(db *drey.DB) error { // The backup is made, whether or not this can be told.
		spans := db.RestoreSpans()
		for i := 1; i < len(spans); i++ {
			if before, after := spans[i-1].Last.Version, spans[i].First.Version; after > c.lastHole && after > before {
				c.tell("%s has a hole: it cannot restore the commits between versions %d and %d", folder, before, after)
				c.lastHole = after
			}
		}
		return nil
	})
}
