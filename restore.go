package drey

import (
	"context"
	"errors"
	"time"

	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/engine"
)

// Point is a moment in a store's past. The zero value is the newest. Set one field at most.
type Point struct {
	// Version means just after the commit with that version.
	Version uint64
	// Time means just before the first commit that is later.
	Time time.Time
}

// RestoreBackup makes a new store at dir, which must be new or empty, from a folder of
// [DB.Backup], as it was at a point. It verifies what it copies, and leaves the backup
// untouched. The options give the key of both, and the new store keeps the backup's
// compression and setting for history. If it is interrupted, dir does not open until it has
// been run again.
//
// Any point but the newest needs [DB.SetHistory]. One before the backup's history, or in a
// hole of it, gives [ErrHistoryGone], and [DB.RestoreSpans] says which can be had. A time
// after the last backup gives that backup, and a version after it is an error.
//
// The new store has the point's version. Its next commit has the time of the restore, in Unix
// microseconds, so that [DB.Feed] refuses a version that only the original or an earlier
// restore had. Its Backup may carry on into the same folder, unless the original's has
// since; the original's is then refused.
func RestoreBackup(ctx context.Context, backup, dir string, at Point, opts *Options) error {
	if at.Version != 0 && !at.Time.IsZero() {
		return errors.New("drey: the Point has both a Version and a Time; set one at most")
	}
	if opts != nil && (opts.InMemory || opts.ReadOnly || opts.Follow) {
		return errors.New("drey: RestoreBackup writes a store to a folder, so it cannot be InMemory, ReadOnly or Follow")
	}
	from, err := backupPath(backup)
	if err != nil {
		return err
	}
	to, config, err := configure(dir, opts)
	if err != nil {
		return err
	}
	return engine.RestoreBackup(ctx, from, to, internalPoint(at), config)
}

type internalPoint = backup.Point

// RestoreSpan is a stretch of commits that a backup can restore every one of. Both fields
// of each point are set, except that a backup of format version 1 has no times.
type RestoreSpan struct{ First, Last Point }

// RestoreSpans returns what [RestoreBackup] can make of a backup that is opened as a store,
// oldest first. Between two spans lies a hole in the history. It returns nil for a store
// that is no backup.
func (db *DB) RestoreSpans() (spans []RestoreSpan) {
	for _, span := range db.engine.RestoreSpans() {
		spans = append(spans, RestoreSpan{Point(span.First), Point(span.Last)})
	}
	return spans
}
