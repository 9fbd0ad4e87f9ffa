package crashtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A failure is a way for the disk to go wrong, from some step on. A write that
// fails is a short one, and a sync that fails drops what it covered.
type failure struct {
	name    string
	err     error
	lasting bool
	fills   bool // only writes that need more room fail
	step    int
}

var failures = []failure{
	{name: "one I/O error", err: faulty.ErrIO},
	{name: "a full disk", err: vfs.ErrNoSpace, lasting: true, fills: true},
	{name: "a dead disk", err: faulty.ErrIO, lasting: true},
	{name: "one ErrNoSpace", err: vfs.ErrNoSpace},
	{name: "one shortage", err: vfs.ErrShortage},
	{name: "a shortage that lasts a while", err: vfs.ErrShortage, lasting: true},
}

func (f failure) String() string { return fmt.Sprintf("%s at step %d", f.name, f.step) }

func (f failure) arm(r *run) {
	r.fault = f.err
	r.onStep = func(op faulty.Op) error {
		if op.Step < f.step || op.Step > f.step && !f.lasting {
			return nil
		}
		r.wasFull = r.wasFull || errors.Is(f.err, vfs.ErrNoSpace)
		if f.fills {
			if op.Step == f.step {
				r.cramped = false
				r.disk.SetCapacity(max(r.disk.Usage().Bytes, 1))
			}
			return nil
		}
		r.littered = r.littered || op.Kind == faulty.Remove || op.Kind == faulty.List
		if op.Kind == faulty.Remove && r.cramped && files.IsOwn(filepath.Base(op.Path)) {
			r.consequence, r.wasFull = vfs.ErrNoSpace, true // the file that stays may take the last of the quota
		}
		return f.err
	}
}

// failEverywhere runs a short workload once for each of its steps, and fails
// that one. A longer workload goes first, to give it a store with a past.
func failEverywhere(s scenario, f failure) error {
	start, err := withAPast(s)
	for reached := true; reached && err == nil; {
		f.step++
		reached, err = f.try(start.copy().resume())
		err = explain(err, f)
	}
	return err
}

func withAPast(s scenario) (image, error) {
	r := newRun(s)
	defer r.abandon()
	err := r.perform(pick(r.random, 0, 8, 8, 16))
	return r.killImage(faulty.Op{}), err
}

// try reports whether the workload came as far as the failure.
func (f failure) try(r *run) (reached bool, err error) {
	const actions = 5
	defer r.abandon()
	f.arm(r)
	for done := 0; r.disk.Steps() < f.step && err == nil; done++ {
		switch {
		case done < actions:
			err = r.act()
		case r.store != nil:
			err = r.close()
		default:
			return false, nil
		}
	}
	if err != nil {
		return true, err
	}
	// What follows differs from step to step, so that it is not always the same few actions.
	r.roll(uint64(f.step))
	var images []image
	cutPower := func() error {
		images = append(images, r.cutImage(r.random.Uint64N(4), faulty.Op{}))
		return nil
	}
	err = inOrder(
		func() error { return f.endure(r) }, cutPower,
		r.heal, r.smallCommit, cutPower,
		r.act, r.ensureOpen, r.check, r.close,
	)
	if err == nil {
		err = verifyAll(images)
	}
	return true, err
}

func (r *run) ensureOpen() error {
	if r.store != nil {
		return r.read()
	}
	return r.open()
}

// endure goes on using a store whose disk has failed, and may close it.
func (f failure) endure(r *run) error {
	if f.lasting {
		if err := r.perform(r.random.IntN(3)); err != nil {
			return err
		}
	}
	if r.store != nil && r.stopped() {
		if txn, err := r.store.Begin(engine.Write); err == nil {
			return errors.Join(errors.New("a store that has stopped lets a writer in"), txn.Rollback())
		}
	}
	if r.random.IntN(3) > 0 {
		return nil
	}
	if err := r.reopen(); err != nil {
		return err
	}
	if f.fills && r.store == nil && r.last() > 0 {
		return errors.New("the store cannot be opened on a full disk")
	}
	return nil
}

// heal mends the disk, with no reboot, and reopens the store if it needs that.
// No error is excused afterwards.
func (r *run) heal() error {
	r.onStep = nil
	r.restoreCapacity()
	if r.room != ample {
		time.Sleep(time.Second) // a disk that has refused the reserve's file is asked again only now and then
		synctest.Wait()
	}
	var err error
	switch {
	case r.store == nil:
	case r.stopped() && vfs.IsTransient(r.fault):
		return errors.New("a transient failure has stopped the store")
	case r.stopped():
		err = inOrder(r.read, r.close)
	case !vfs.IsTransient(r.fault):
		err = r.commit() // is told of any failure in the background
	default:
		r.fault = nil
		err = r.commit()
	}
	if r.fault = nil; err != nil {
		return err
	}
	return r.ensureOpen()
}

func TestFailureOfEveryCall(t *testing.T) {
	kinds := uint64(len(failures))
	forChosenSeeds(t, []uint64{32, 65, 66, 51, 116, 21, 54, 327, 8, 201, 154, 91}, func(s scenario) error {
		n := s.seed % 16
		return failEverywhere(s, failures[(n+n/kinds)%kinds])
	})
}

// tryOnce fails one step of a workload, and wants an activity to come of it.
func tryOnce(t *testing.T, s scenario, f failure, step int, wanted activity) {
	t.Helper()
	seen := map[activity]bool{}
	err := simulate(t, func() error {
		start, err := withAPast(s)
		if err != nil {
			return err
		}
		r := start.resume()
		r.seen, f.step = seen, step
		_, err = f.try(r)
		return err
	})
	if err != nil {
		t.Fatalf("%v: %v: %v", s, f, err)
	}
	wantSeen(t, seen, wanted)
}

func TestAnOptimisticCommitTakesThePlaceOfOneInDoubt(t *testing.T) {
	tryOnce(t, soakScenario(251087158454), failures[4], 683, displacing)
}

func TestACommitThatReturnsLateStaysBeforeOneInDoubt(t *testing.T) {
	tryOnce(t, soakScenario(240468321358), failures[4], 185, grouping)
}

func TestAFileThatCannotBeRemovedMayFillAQuota(t *testing.T) {
	tryOnce(t, soakScenario(377388986768), failures[4], 222, probing)
}

func TestAConsumerStartsAgainAfterAFullDisk(t *testing.T) {
	s := newScenario(4)
	s.history = true
	tryOnce(t, s, failures[1], 729, restarting)
}
