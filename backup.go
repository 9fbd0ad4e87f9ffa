package drey

import (
	"context"
	"errors"
)

// Backup makes the folder dir a store that holds what a read transaction sees
// now. Reads and writes go on meanwhile. It creates dir if need be, copies only
// the files that dir lacks, and verifies those. The backup opens with the
// store's own key. If Backup fails or is interrupted, the one before stays usable.
// With [Options.Follow] it first catches up as [DB.Sync] does, and fails if it cannot.
//
// With [DB.SetHistory], dir also keeps what [RestoreBackup] needs for the commits of that
// period, as long as backups come more often than that.
//
// It leaves untouched, and refuses, a dir that is open, that holds anything but
// a backup of this store, or that has been written to since. After [Rekey],
// rekey the backup too.
func (db *DB) Backup(ctx context.Context, dir string) error {
	path, err := backupPath(dir)
	if err != nil {
		return err
	}
	return db.engine.Backup(ctx, path)
}

// Checkpoint is [DB.Backup] at once, through hard links where dir allows them.
// Either store may then be changed or removed without harm to the other. But a
// linked file is not verified, and damage to it is damage to both, even after a
// later Backup to the same folder.
func (db *DB) Checkpoint(dir string) error {
	path, err := backupPath(dir)
	if err != nil {
		return err
	}
	return db.engine.Checkpoint(path)
}

func backupPath(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("drey: dir is empty; name a folder for the backup")
	}
	return absolute(dir)
}
