package crashtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// Here the engine runs its own goroutines, beside several users. The order of
// steps is then the scheduler's, so a seed does not replay it.
func TestPowerCutAmidConcurrentWork(t *testing.T) {
	for seed := range fewer(8) {
		s := newScenario(seed)
		s.background = true
		if err := crashConcurrently(s); err != nil {
			t.Fatalf("%v: %v", s, err)
		}
	}
}

// One writer is enough, and keeps the model's order of commits sure when some fail.
func TestShortagesAmidBackgroundWork(t *testing.T) {
	for seed := range fewer(8) {
		s := newScenario(seed)
		s.background = true
		if err := withStore(s, endureShortages); err != nil {
			t.Fatalf("%v: %v", s, err)
		}
	}
}

func endureShortages(r *run) error {
	const rounds = 6
	r.fault, r.littered = vfs.ErrShortage, true
	random, failed := rand.New(rand.NewPCG(r.seed, 9)), 0
	for round := range rounds {
		odds, short := pick(r.random, 10, 40, 160), false
		r.locked(func() {
			r.onStep = func(faulty.Op) error {
				// A shortage lasts for two steps on average.
				if short = short && random.IntN(2) == 0 || random.IntN(odds) == 0; !short {
					return nil
				}
				failed++
				return vfs.ErrShortage
			}
		})
		var c crowd
		c.running.Go(func() { c.report(inOrder(r.check, r.compact, r.sync, r.check)) })
		for range 8 {
			c.report(inOrder(r.smallCommit, r.committing(r.anyChanges()...)))
		}
		c.running.Wait()
		r.locked(func() { r.onStep = nil })
		if err := errors.Join(c.err, r.resumeWriting()); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
	}
	if failed == 0 {
		return errors.New("no step met a shortage")
	}
	r.fault = nil
	return inOrder(r.read, r.check, r.compact, r.reopen, r.check)
}

// resumeWriting commits once a shortage is over. Each of the store's goroutines
// may still be about to report a step that failed before then.
func (r *run) resumeWriting() error {
	const attempts = 100
	for range attempts {
		before := r.acknowledged
		if err := r.smallCommit(); err != nil || r.acknowledged > before {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return errors.Join(errors.New("writes do not resume after a shortage"), r.store.Stats().BackgroundError)
}

func crashConcurrently(s scenario) error {
	const writers, commitsEach, imageCount = 4, 20, 60
	r := newRun(s)
	defer r.abandon()
	if err := r.open(); err != nil {
		return err
	}
	// Each image is an even sample of the steps so far.
	images, steps, random := make([]image, 0, imageCount), 0, rand.New(rand.NewPCG(s.seed, 7))
	r.locked(func() {
		r.onStep = func(op faulty.Op) error {
			if steps++; len(images) < imageCount {
				images = append(images, r.cutImage(uint64(steps), op))
			} else if i := random.IntN(steps); i < imageCount {
				images[i] = r.cutImage(random.Uint64N(4), op)
			}
			return nil
		}
	})
	var c crowd
	for range writers {
		commits := make([][]change, commitsEach)
		for i := range commits {
			if commits[i] = r.changes(3); i%5 == 0 {
				commits[i] = r.anyChanges()
			}
		}
		c.running.Go(func() {
			for _, changes := range commits {
				c.report(r.commit(changes...))
				time.Sleep(time.Duration(len(changes)) * 10 * time.Microsecond)
			}
		})
	}
	c.running.Go(func() {
		for range 3 {
			c.report(inOrder(r.sync, r.check, r.compact))
		}
	})
	c.running.Wait()
	if err := errors.Join(c.err, inOrder(r.read, r.close)); err != nil {
		return err
	}
	return verifyAll(images)
}
