package crashtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// Two copies of a store number their next files alike. Only a random identity
// keeps the file of one from passing as the other's.
func TestFileOfATwinStoreIsRefused(t *testing.T) {
	rule(t, func(r *run) error {
		twin := r.killImage(faulty.Op{}).resume()
		err := inOrder(twin.open, twin.committing(twin.put(0, 8)), twin.close, r.committing(r.put(0, 8)), r.close)
		theirs, theirErr := twin.onlyFile(files.Table)
		ours, ourErr := r.onlyFile(files.Table)
		data, readErr := twin.disk.ReadFile(theirs)
		if err := errors.Join(err, theirErr, ourErr, readErr, r.disk.WriteFile(ours, data)); err != nil {
			return err
		}
		return expectCorrupt(r.open())
	})
}

// A log file is reused without being erased. Its new identity is all that keeps
// the old records, which here line up with the new ones, from being replayed.
func TestReusedLogForgetsItsOldRecords(t *testing.T) {
	rule(t, func(r *run) error {
		created := r.record(faulty.Create, files.Log)
		for range 24 {
			if err := inOrder(r.committing(r.puts(0, 6, 80)...), r.settle); err != nil {
				return err
			}
			if err := r.killImage(faulty.Op{}).verify(); err != nil {
				return err
			}
		}
		return errors.Join(r.seals.err, expect(int64(len(*created)) < r.store.Stats().Flushes, "no log was reused"))
	}, func(s *scenario) { s.memtableBytes = 3000 })
}

// What a merge replaces may go only once the manifest without it is durable.
func TestFilesOutlastTheManifestThatNamesThem(t *testing.T) {
	rule(t, func(r *run) error {
		if err := inOrder(r.committing(r.puts(0, 3, 120)...), r.flush, r.committing(r.puts(0, 2, 120)...)); err != nil {
			return err
		}
		return r.crashDuring(r.compact)
	})
}

// Nor may it go while a snapshot can still read it.
func TestFilesOutlastTheViewsThatHoldThem(t *testing.T) {
	rule(t, func(r *run) error {
		if err := inOrder(r.committing(r.puts(0, 10, 120)...), r.flush); err != nil {
			return err
		}
		old := r.states[r.last()]
		err := view(r.store, func(txn *engine.Txn) error {
			if err := inOrder(r.committing(r.puts(0, 10, 120)...), r.compact, r.settle); err != nil {
				return err
			}
			found, err := contents(txn)
			if err != nil {
				return err
			}
			return expect(old.difference(found, r.now) < 0, "the snapshot has changed")
		})
		return errors.Join(err, r.close())
	})
}

// A sweep takes the store's own files that the manifest does not name, and no others.
func TestSweepTakesOnlyTheStoresLeftovers(t *testing.T) {
	foreign := []string{"notes.txt", "000900.table", "000900-0badf00d.table.bak", "x000900-0badf00d.log"}
	leftovers := []string{"000900-0badf00d.table", "000901-0badf00d.values", "000902-0badf00d.log"}
	rule(t, func(r *run) error {
		err := inOrder(r.committing(r.streamed()...), r.flush, r.committing(r.streamed()...), r.kill)
		for _, name := range slices.Concat(foreign, leftovers) {
			err = errors.Join(err, r.disk.WriteFile(filepath.Join(storePath, name), []byte(name)))
		}
		if err != nil {
			return err
		}
		if err := inOrder(r.open, r.smallCommit, r.check); err != nil {
			return err
		}
		for _, name := range foreign {
			err = errors.Join(err, r.disk.RemoveFile(filepath.Join(storePath, name)))
		}
		return errors.Join(err, r.close())
	})
}

// After a kill the manifest that Open reads may not be durable, and the one
// before it needs files that look like leftovers.
func TestSweepFirstMakesTheManifestDurable(t *testing.T) { rule(t, cutPowerAfterUnsyncedManifest) }

func cutPowerAfterUnsyncedManifest(r *run) error {
	if err := inOrder(r.committing(r.put(0, 8)), r.flush, r.committing(r.put(0, 8)), r.sync); err != nil {
		return err
	}
	var kills []image
	r.onStep = func(op faulty.Op) error {
		if r.previous.Kind == faulty.Rename {
			kills = append(kills, r.killImage(op))
		}
		return nil
	}
	err := r.compact()
	for _, i := range kills {
		err = errors.Join(err, i.crashAgain())
	}
	return errors.Join(err, expect(len(kills) > 0, "no manifest was written"))
}

// A manifest of any shorter length is damaged, and so is a store without one.
// Neither opens as an older store, or an empty one.
func TestManifestCutShortIsRefused(t *testing.T) {
	rule(t, func(r *run) error {
		path := filepath.Join(storePath, manifest.Name)
		err := inOrder(r.committing(r.put(0, 8)), r.flush, r.committing(r.put(1, 200)), r.close)
		whole, readErr := r.disk.ReadFile(path)
		if err := errors.Join(err, readErr); err != nil {
			return err
		}
		for size := range slices.Backward(whole) {
			if err := errors.Join(r.disk.TruncateFile(path, int64(size)), expectCorrupt(r.open())); err != nil {
				return fmt.Errorf("at %d bytes of %d: %w", size, len(whole), err)
			}
		}
		return errors.Join(r.disk.RemoveFile(path), expectCorrupt(r.open()))
	})
}

// A crash may tear one record and spare the next. If the log were then appended
// to, a commit of the same size would bridge the gap, and revive a lost one.
func TestRecordBeyondATearStaysDead(t *testing.T) {
	rule(t, func(r *run) error {
		writes := r.record(faulty.Write, files.Log)
		if err := inOrder(r.committing(r.put(0, 8)), r.committing(r.put(1, 8)), r.committing(r.put(2, 8)), r.kill); err != nil {
			return err
		}
		torn := (*writes)[len(*writes)-2] // the middle commit
		r.keepUpTo(1)
		r.acknowledged, *writes = 1, nil
		err := inOrder(
			func() error { return r.disk.FlipBit(torn.Path, 8*(torn.Offset+torn.Length)-1) },
			r.open, r.survivesCrashes, r.committing(r.put(1, 8)), r.survivesCrashes,
		)
		appended := slices.ContainsFunc(*writes, func(op faulty.Op) bool { return op.Path == torn.Path })
		return errors.Join(err, expect(!appended, "the torn log was written to"))
	}, unsynced, roomy)
}

// Recovery could not follow a pointer into a file that the manifest lacks.
func TestValueFileIsListedBeforeTheLogPointsIntoIt(t *testing.T) {
	rule(t, func(r *run) error {
		if err := r.smallCommit(); err != nil { // so that starting a log saves no manifest
			return err
		}
		return r.crashDuring(r.committing(r.put(0, rideBytes+1)))
	}, roomy)
}

// No table points into the file of a value that is only in a write set, or only
// in the memtable. It is no garbage for that.
func TestValueFileStaysWhileOnlyMemoryPointsIntoIt(t *testing.T) {
	const fillsItsFile = 10000
	rule(t, func(r *run) error {
		txn, err := r.store.Begin(engine.Optimistic)
		if err != nil {
			return err
		}
		// Both values share a file, which the second commit puts in the manifest.
		changes := []change{r.put(0, rideBytes+1)}
		err = inOrder(func() error { return write(txn, changes) },
			r.committing(r.put(1, rideBytes+1)), r.committing(deleteKey(1)), r.compact, r.settle)
		if err != nil {
			return errors.Join(err, txn.Rollback())
		}
		return inOrder(func() error { return r.finish(txn, changes, nil) }, r.settle,
			r.committing(r.put(2, fillsItsFile)), r.settle, r.survivesCrashes, r.check, r.close)
	}, roomy)
}

// With NoSync a record can reach the disk without its value. Recovery ends the
// log there, though later records and their values are whole.
func TestRecoveryStopsAtTheFirstLostValue(t *testing.T) {
	rule(t, func(r *run) error {
		writes := r.record(faulty.Write, files.Values)
		for key := range 3 {
			if err := r.commit(r.put(key, rideBytes+1)); err != nil {
				return err
			}
		}
		lost := (*writes)[len(*writes)/2] // the second value, or its index
		r.keepUpTo(1)
		r.acknowledged = 1
		return inOrder(r.kill, func() error { return r.disk.FlipBit(lost.Path, 8*(lost.Offset+lost.Length/2)) }, r.open, r.check)
	}, unsynced, roomy)
}

// No crash loses a file that the manifest names, so that is no torn commit.
func TestMissingValueFileIsNotTakenForATear(t *testing.T) {
	rule(t, func(r *run) error {
		err := inOrder(r.smallCommit, r.committing(r.put(0, rideBytes+1)), r.kill)
		path, findErr := r.onlyFile(files.Values)
		if err := errors.Join(err, findErr, r.disk.RemoveFile(path)); err != nil {
			return err
		}
		return expectCorrupt(r.open())
	}, roomy, unsynced)
}
