package crashtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const backupPath = "/backup"

// A backupTrial is a backup that is about to be made.
type backupTrial struct {
	*run
	link bool
	// previous is what the folder holds, or nil, and next what it is to hold.
	previous, next *state
}

// forBackups runs a trial before each of a few backups of a changing store. The
// trial must leave the backup made.
func forBackups(s scenario, trial func(backupTrial) error) error {
	if s.room == underQuota {
		s.room = tight // a cramped quota has no room for a backup too
	}
	b := backupTrial{run: newRun(s)}
	defer b.abandon()
	for round := range 3 {
		secret := b.secret
		// There are always tables, and a memtable that points into an open value file.
		err := inOrder(func() error { return b.perform(8) }, b.reopen, func() error {
			return errors.Join(b.commit(b.spilled()...), b.commit(b.streamed()...))
		})
		if err == nil && round > 0 && !bytes.Equal(secret, b.secret) {
			err = engine.Rekey(backupPath, b.configFor(secret), b.secret)
		}
		if err != nil {
			return err
		}
		b.link, b.previous, b.next = (s.seed+uint64(round))%3 == 0, b.next, b.states[b.last()]
		if err := trial(b); err != nil {
			return fmt.Errorf("backup %d: %w", round, err)
		}
	}
	return nil
}

func (b backupTrial) backUp(store *engine.Engine) error {
	if b.link {
		return store.Checkpoint(backupPath)
	}
	return store.Backup(context.Background(), backupPath)
}

// holds verifies the backup on a disk against the states that it may have. Nil
// stands for a folder that does not open, since its first backup is not complete.
func (b backupTrial) holds(disk *faulty.Disk, allowed ...*state) error {
	store, err := b.openOn(disk, backupPath)
	if err != nil {
		if slices.Contains(allowed, nil) && (errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "interrupted")) {
			return nil
		}
		return err
	}
	defer store.Close()
	txn, err := store.Begin(engine.Read)
	if err != nil {
		return err
	}
	found, err := contents(txn)
	if err == nil && !slices.ContainsFunc(allowed, func(s *state) bool { return s != nil && s.difference(found, b.now) < 0 }) {
		err = errors.New("the backup is neither the last one nor the one before")
	}
	return errors.Join(err, txn.Rollback(), store.Check(context.Background()))
}

// openOn opens a store on another disk, read-only.
func (b backupTrial) openOn(disk *faulty.Disk, path string) (*engine.Engine, error) {
	config := b.configFor(b.secret)
	config.FS, config.ReadOnly = disk, true
	return engine.Open(path, config)
}

// cutEverywhere makes the backup, and verifies what a power cut before each step
// would leave. It returns what kills would.
func (b backupTrial) cutEverywhere(disk *faulty.Disk, store *engine.Engine) (killed []*faulty.Disk, err error) {
	var cut []*faulty.Disk
	changed := true
	disk.SetHook(func(op faulty.Op) error {
		if changed {
			cut = append(cut, disk.CrashImage(loseUnsynced), disk.CrashImage(uint64(2*op.Step)))
			killed = append(killed, disk.KillImage())
		}
		changed = changesDisk(op)
		return nil
	})
	err = b.backUp(store)
	disk.SetHook(nil)
	return killed, errors.Join(err, b.eachHolds(cut), b.isComplete(disk))
}

// again is cutEverywhere for the store, and the backup, that a kill left.
func (b backupTrial) again(disk *faulty.Disk) error {
	store, err := b.openOn(disk, storePath)
	if err != nil {
		return err
	}
	_, err = b.cutEverywhere(disk, store)
	return errors.Join(err, store.Close())
}

func (b backupTrial) eachHolds(disks []*faulty.Disk) error {
	for i, disk := range disks {
		crashes.Add(1)
		if err := b.holds(disk, b.previous, b.next); err != nil {
			return fmt.Errorf("crash %d of %d: %w", i, len(disks), err)
		}
	}
	return nil
}

// isComplete verifies that the new backup is durable, and has no stray file.
// Windows keeps those that are links to files in use.
func (b backupTrial) isComplete(disk *faulty.Disk) error {
	if err := b.holds(disk.CrashImage(loseUnsynced), b.next); err != nil {
		return err
	}
	store, err := b.openOn(disk, backupPath)
	if err != nil {
		return err
	}
	defer store.Close()
	names, err := disk.List(backupPath)
	names = slices.DeleteFunc(names, func(name string) bool { return !files.IsOwn(name) })
	if stats := store.Stats(); err == nil && !b.windows && len(names) != stats.Tables+stats.ValueFiles {
		err = fmt.Errorf("the backup has %d tables and %d value files, and its folder %q", stats.Tables, stats.ValueFiles, names)
	}
	return err
}

func TestPowerCutAtEveryStepOfABackup(t *testing.T) {
	before := crashes.Load()
	forChosenSeeds(t, []uint64{96, 11, 38}, func(s scenario) error {
		return forBackups(s, backupTrial.crashEverywhere)
	})
	t.Logf("%d crashes", crashes.Load()-before)
}

// crashEverywhere makes the backup, and makes it again after some of the kills.
func (b backupTrial) crashEverywhere() error {
	killed, err := b.cutEverywhere(b.disk, b.store)
	b.disk.SetHook(b.hook)
	if err = errors.Join(err, b.eachHolds(killed)); err != nil {
		return err
	}
	for i, disk := range killed {
		if i == len(killed)/2 || b.unsyncedManifest(disk) {
			if err := b.again(disk); err != nil {
				return fmt.Errorf("after kill %d: %w", i, err)
			}
		}
	}
	return nil
}

// unsyncedManifest reports whether a power cut would undo a backup that reads as complete.
func (b backupTrial) unsyncedManifest(disk *faulty.Disk) bool {
	return b.holds(disk, b.next) == nil && b.holds(disk.CrashImage(loseUnsynced), b.next) != nil
}

func TestEveryFailedStepOfABackup(t *testing.T) {
	forChosenSeeds(t, []uint64{11, 13}, func(s scenario) error {
		return forBackups(s, backupTrial.failEverywhere)
	})
}

// failEverywhere fails each step in turn, and then makes the backup.
func (b backupTrial) failEverywhere() error {
	for nth := 1; ; nth++ {
		if failed, err := b.failStep(nth); err != nil {
			return fmt.Errorf("with step %d failing: %w", nth, err)
		} else if !failed {
			return errors.Join(b.backUp(b.store), b.isComplete(b.disk))
		}
	}
}

// failStep fails the nth step in the backup's folder, on a copy of the disk, and
// then tries again. It reports false if there are fewer steps.
func (b backupTrial) failStep(nth int) (failed bool, err error) {
	disk, fault := b.disk.KillImage(), []error{faulty.ErrIO, vfs.ErrNoSpace}[nth%2]
	store, err := b.openOn(disk, storePath)
	if err != nil {
		return false, err
	}
	defer store.Close()
	disk.SetHook(func(op faulty.Op) error {
		if strings.Contains(op.Path+op.To, backupPath[1:]) && changesDisk(op) {
			if nth--; nth == 0 {
				failed = true
				return fault
			}
		}
		return nil
	})
	allowed := []*state{b.next}
	if err := b.backUp(store); errors.Is(err, fault) {
		allowed = append(allowed, b.previous)
	} else if err != nil {
		return failed, err
	}
	disk.SetHook(nil)
	return failed, inOrder(
		func() error { return store.Stats().BackgroundError },
		func() error { return b.holds(disk, allowed...) },
		func() error { return b.holds(disk.CrashImage(loseUnsynced), allowed...) },
		func() error { return b.backUp(store) },
		func() error { return b.isComplete(disk) })
}
