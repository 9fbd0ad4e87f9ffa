package crashtest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// An origin is a folder that version 1 of the format left. The zero value is none.
type origin struct {
	*enginetest.Version1
	folder enginetest.Stage
}

func (o origin) String() string {
	if o.Version1 == nil {
		return "nothing"
	}
	return fmt.Sprintf("the %s %s store of version 1", o.folder, o.Name)
}

// fromVersion1 gives any ten numbers in a row each setting, closed and killed.
func (s scenario) fromVersion1(n uint64) scenario {
	stores := enginetest.Version1Stores()
	s.origin = origin{stores[n%uint64(len(stores))], []enginetest.Stage{enginetest.Closed, enginetest.Killed}[n%2]}
	s.encrypted, s.userMadeFolder = s.origin.Key != nil, false
	return s
}

// install puts the store on a disk, and returns what it holds.
func (o origin) install(disk *faulty.Disk) model {
	// The first state stands for a store that was never created.
	return model{
		states: []*state{{}, o.copyTo(disk, storePath)}, durable: 1, acknowledged: 1, secrets: [][]byte{o.Key}, now: 1,
		skewUnknown: o.folder == enginetest.Killed,
	}
}

func (o origin) copyTo(disk *faulty.Disk, dir string) *state {
	err := disk.MakeDir(dir)
	for _, name := range slices.Sorted(maps.Keys(o.Files[o.folder])) {
		err = errors.Join(err, disk.WriteFile(filepath.Join(dir, name), o.Files[o.folder][name]))
	}
	if err != nil {
		panic(err)
	}
	var held state
	for key := range held {
		r := o.Rows[o.folder][string(keyNames[key][catalog.Root.Size():])]
		held[key] = entry{r.Value, r.Expiry}
	}
	return &held
}

// forVersion1 runs a trial for some of the ten origins, starting at the first given.
func forVersion1(t *testing.T, first, count uint64, trial func(scenario) error) {
	t.Helper()
	forScenarios(t, count, func(n uint64) scenario { return newScenario(first + n).fromVersion1(first + n) }, trial)
}

// whileOpen makes a step of one that needs an open store, which a fault may have denied it.
func (r *run) whileOpen(do func() error) func() error {
	return func() error {
		if r.store == nil {
			return nil
		}
		return errors.Join(do(), r.noteFormats())
	}
}

// upgrade takes a store of version 1 through every step to having no old table. Each
// kind of change is the first for some seed.
func (r *run) upgrade() error {
	first := [][]func() error{
		{r.rekey, r.open},
		{r.open, r.whileOpen(r.committing(r.puts(20, 56, 90)...))},
		{r.open},
	}[r.seed%3]
	return inOrder(append(first,
		r.whileOpen(r.smallCommit), r.whileOpen(r.committing(r.streamed()...)), r.whileOpen(r.pause), r.whileOpen(r.convert), r.close)...)
}

func TestPowerCutAtEveryStepOfAnUpgrade(t *testing.T) {
	const origins = 4
	seen, ran := map[activity]bool{}, 0
	forVersion1(t, 3, origins, func(s scenario) error {
		ran++
		s.tableRows, s.compression = keyCount, compress.Method(s.seed%3)
		if s.compression == compress.S2 {
			s.cores, s.memtableBytes = 2, 3000
		}
		r := newRun(s)
		defer r.abandon()
		r.seen = seen
		images := r.recordCrashes()
		if err := r.upgrade(); err != nil {
			return err
		}
		return verifyAll(append(*images, r.lastCrashes()...))
	})
	if ran == origins {
		wantSeen(t, seen, mixing, rekeying, flushing, splitting, packingValues, packingDensely, smallUnits)
	}
}

// Compact is the first change here, so no commit has replaced the manifest before it.
func TestPowerCutAtEveryStepOfConvertingAtOnce(t *testing.T) {
	forVersion1(t, 0, 2, func(s scenario) error {
		return withStore(s, func(r *run) error { return r.crashDuring(r.convert, r.close) })
	})
}

// The odd origins are the killed ones.
func TestPowerCutTwiceInRecoveryFromVersion1(t *testing.T) {
	forScenarios(t, 2, func(n uint64) scenario { return newScenario(n).fromVersion1(2*n + 1) }, cutPowerAfterKilledOpen)
}

// This origin is killed, encrypted and compressed. The soak tries the others.
func TestFailureOfEveryCallOfAnUpgrade(t *testing.T) {
	forVersion1(t, 9, 1, func(s scenario) error {
		s.tableRows, s.room, s.compression = keyCount, ample, compress.S2
		return failUpgradeEverywhere(s)
	})
}

// failUpgradeEverywhere fails each step in turn, and goes round the kinds of failure.
func failUpgradeEverywhere(s scenario) error {
	for step := 1; ; step++ {
		f := failures[(s.seed+uint64(step))%uint64(len(failures))]
		f.step = step
		reached, err := f.tryUpgrade(newRun(s))
		if err != nil || !reached {
			return explain(err, f)
		}
	}
}

// tryUpgrade reports whether the upgrade came as far as the failure.
func (f failure) tryUpgrade(r *run) (reached bool, err error) {
	defer r.abandon()
	f.arm(r)
	err = r.upgrade()
	reached = r.disk.Steps() >= f.step
	cut := r.cutImage(uint64(f.step%4), faulty.Op{})
	return reached, errors.Join(err, inOrder(r.heal, r.check, r.close, cut.verify))
}

// withOldBackup runs a trial before a backup into the folder that version 1 made.
func withOldBackup(s scenario, trial func(backupTrial) error) error {
	s.room = ample
	return withStore(s, func(r *run) error {
		previous := origin{s.origin.Version1, enginetest.Backup}.copyTo(r.disk, backupPath)
		if err := inOrder(r.committing(r.sorted()...), r.flush, r.committing(r.streamed()...)); err != nil {
			return err
		}
		return trial(backupTrial{run: r, link: s.seed%4 == 0, previous: previous, next: r.states[r.last()]})
	})
}

func TestPowerCutAtEveryStepOfABackupIntoVersion1(t *testing.T) {
	forVersion1(t, 2, 3, func(s scenario) error { return withOldBackup(s, backupTrial.crashEverywhere) })
}

func TestEveryFailedStepOfABackupIntoVersion1(t *testing.T) {
	forVersion1(t, 5, 2, func(s scenario) error { return withOldBackup(s, backupTrial.failEverywhere) })
}

func TestDamageToAMixedStore(t *testing.T) {
	const origins = 5
	seen, ran := map[activity]bool{}, 0
	forVersion1(t, 0, origins, func(s scenario) error {
		ran++
		s.room, s.memtableBytes, s.compression = ample, 12000, s.origin.Compression
		var v victim
		err := withStore(s, func(r *run) error {
			r.seen = map[activity]bool{}
			err := inOrder(r.committing(r.puts(30, 54, 70)...), r.flush, r.reopen, r.noteFormats, r.close)
			f, inspectErr := r.inspect()
			if err == nil && !r.seen[mixing] {
				err = errors.New("the store is not mixed")
			}
			maps.Copy(seen, r.seen)
			v.image, v.names = r.killImage(faulty.Op{}), f.names
			return errors.Join(err, inspectErr)
		})
		if err != nil {
			return err
		}
		return v.sufferEverything()
	})
	if ran == origins {
		wantSeen(t, seen, packingValues, packingDensely, packingSecrets)
	}
}
