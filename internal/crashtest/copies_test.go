package crashtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A copier makes a whole copy of the store at backupPath. It calls arm just
// before the first step that is the copy's own.
type copier func(b backupTrial, disk *faulty.Disk, arm func()) error

func byBackup(b backupTrial, disk *faulty.Disk, arm func()) error {
	store, err := b.openOn(disk, storePath)
	if err != nil {
		return err
	}
	arm()
	err = b.backUp(store)
	disk.SetHook(nil)
	return errors.Join(err, store.Close())
}

func bySalvage(b backupTrial, disk *faulty.Disk, arm func()) error {
	config := b.configFor(b.secret)
	config.FS = disk
	arm()
	damage, err := engine.Salvage(context.Background(), storePath, backupPath, config)
	disk.SetHook(nil)
	if len(damage) > 0 {
		return fmt.Errorf("a salvage of a sound store reports losses: %v", damage)
	}
	return err
}

// A disturbance makes a copy on a disk of its own, and does something to it at
// the nth step. It reports false if there are fewer steps.
type disturbance func(b backupTrial, makeCopy copier, nth int) (reached bool, err error)

// disturbEveryStep copies a killed store, which has tables, value files and a log.
func disturbEveryStep(t *testing.T, disturb disturbance, tune func(*scenario)) {
	for name, makeCopy := range map[string]copier{"Backup": byBackup, "Salvage": bySalvage} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 2, func(s scenario) error {
				s = newScenario([]uint64{0, 7}[s.seed])
				s.room = ample
				tune(&s)
				return withStore(s, func(r *run) error {
					err := inOrder(r.committing(r.sorted()...), r.flush, r.committing(r.streamed()...), r.flush, r.committing(r.streamed()...), r.smallCommit)
					b := backupTrial{run: r, link: s.encrypted, next: r.states[r.last()]}
					for nth, reached := 1, true; reached && err == nil; nth++ {
						if reached, err = disturb(b, makeCopy, nth); err != nil {
							return fmt.Errorf("at step %d: %w", nth, err)
						}
					}
					return err
				})
			})
		})
	}
}

func TestShortageAtEveryStepOfACopy(t *testing.T) {
	disturbEveryStep(t, func(b backupTrial, makeCopy copier, nth int) (reached bool, err error) {
		for _, steps := range []int{1, 1000} {
			if reached, err = b.copyThroughShortage(makeCopy, nth, steps); err != nil {
				return false, fmt.Errorf("a shortage of %d steps: %w", steps, err)
			}
		}
		return reached, nil
	}, func(*scenario) {})
}

// copyThroughShortage wants a true copy, at once or at the second attempt.
func (b backupTrial) copyThroughShortage(makeCopy copier, first, steps int) (reached bool, err error) {
	disk, step := b.disk.KillImage(), 0
	err = makeCopy(b, disk, func() {
		disk.SetHook(func(faulty.Op) error {
			if step++; step >= first && step < first+steps {
				return vfs.ErrShortage
			}
			return nil
		})
	})
	if errors.Is(err, vfs.ErrShortage) && !errors.Is(err, seal.ErrCorrupt) {
		// A copy whose very last sync failed is complete, and a salvage would refuse it.
		if err = b.holds(disk, nil, b.next); err == nil && b.holds(disk, b.next) != nil {
			err = makeCopy(b, disk, func() {})
		}
	}
	if u := disk.Usage(); err == nil && u != (faulty.Usage{Bytes: u.Bytes}) {
		err = fmt.Errorf("the copy still holds %+v", u)
	}
	if err == nil {
		err = b.holds(disk, b.next)
	}
	return step >= first, err
}

func TestFolderSwappedAtEveryStepOfACopy(t *testing.T) {
	for _, dir := range []string{storePath, backupPath} {
		t.Run(dir[1:], func(t *testing.T) {
			disturbEveryStep(t, func(b backupTrial, makeCopy copier, nth int) (bool, error) {
				return b.copyThroughSwap(makeCopy, dir, nth)
			}, func(s *scenario) { s.windows = false })
		})
	}
}

// copyThroughSwap counts steps from the first in the folder. Before that the
// copy has not opened it, and would rightly take the stranger for the one meant.
func (b backupTrial) copyThroughSwap(makeCopy copier, dir string, nth int) (swapped bool, err error) {
	disk, opened := b.disk.KillImage(), false
	var swapErr error
	err = makeCopy(b, disk, func() {
		disk.SetHook(func(op faulty.Op) error {
			if opened = opened || strings.HasPrefix(op.Path, dir+"/") || op.Kind == faulty.Lock && op.Path == dir; opened {
				if nth--; nth == 0 {
					disk.SetHook(nil)
					swapped, swapErr = true, displace(disk, dir)
				}
			}
			return nil
		})
	})
	if swapped {
		err = errors.Join(err, swapErr, moveBack(disk, dir))
	}
	return swapped, errors.Join(err, b.holds(disk, b.next))
}
