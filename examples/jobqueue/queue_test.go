package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

// trial is a queue whose clock the test moves.
type trial struct {
	*testing.T
	queue
	clock time.Time
}

func newTrial(t *testing.T, tasks ...string) *trial {
	db, err := drey.Open("", &drey.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	q := &trial{T: t, clock: time.Unix(1_900_000_000, 0)}
	q.queue = queue{db, func() time.Time { return q.clock }}
	t.Cleanup(func() {
		q.gives(errors.Join(db.View(func(tx drey.Tx) error { return jobs.Verify(context.Background(), tx.Root()) }), db.Close()), nil)
	})
	for _, task := range tasks {
		q.gives(q.enqueue(task), nil)
	}
	return q
}

func (q *trial) gives(got, want error) {
	q.Helper()
	if !errors.Is(got, want) {
		q.Fatalf("got %v, want %v", got, want)
	}
}

func (q *trial) mustClaim() job {
	q.Helper()
	j, err := q.claim()
	q.gives(err, nil)
	return j
}

func (q *trial) noneDueAfter(wait time.Duration) {
	q.Helper()
	q.clock = q.clock.Add(wait)
	_, err := q.claim()
	q.gives(err, errNoneDue)
}

// claimAfter checks that a job is due after exactly that long.
func (q *trial) claimAfter(wait time.Duration) job {
	q.Helper()
	q.noneDueAfter(wait - 1)
	q.clock = q.clock.Add(1)
	return q.mustClaim()
}

func (q *trial) onlyDeadLetter(failure string) job {
	q.Helper()
	letters, err := q.deadLetters()
	if err != nil || len(letters) != 1 || letters[0].Failure != failure {
		q.Fatalf("the dead letters are %+v, %v", letters, err)
	}
	return letters[0]
}

var errBroken = errors.New("broken")

func TestLeaseGoesToAnotherWorkerOnceItRunsOut(t *testing.T) {
	q := newTrial(t, "a")
	slow := q.mustClaim()
	q.noneDueAfter(leaseTime / 2)
	q.gives(q.extend(slow), nil)
	other := q.claimAfter(leaseTime)
	for _, err := range []error{q.extend(slow), q.fail(slow, errBroken), q.finish(slow)} {
		q.gives(err, errLeaseLost)
	}
	q.gives(q.finish(other), nil)
	q.gives(q.finish(other), errLeaseLost)
	q.noneDueAfter(time.Hour)
}

func TestWorkersNeverShareALease(t *testing.T) {
	q := newTrial(t)
	const count = 40
	for i := range count {
		q.gives(q.enqueue(fmt.Sprint(i)), nil)
	}
	claims := make(chan int64, 4*count)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for j, err := q.claim(); err == nil; j, err = q.claim() {
				claims <- j.ID
			}
		})
	}
	workers.Wait()
	close(claims)
	total, distinct := len(claims), map[int64]bool{}
	for id := range claims {
		distinct[id] = true
	}
	if total != count || len(distinct) != count {
		t.Errorf("%d claims of %d jobs", total, len(distinct))
	}
}

func TestBackOffDoubles(t *testing.T) {
	q := newTrial(t, "a")
	first := q.mustClaim()
	q.gives(q.fail(first, errBroken), nil)
	q.gives(q.extend(first), errLeaseLost)
	q.gives(q.fail(q.claimAfter(firstBackOff), errBroken), nil)
	q.gives(q.finish(q.claimAfter(2*firstBackOff)), nil)
}

func TestJobThatKeepsFailingIsADeadLetterUntilRevived(t *testing.T) {
	q := newTrial(t, "a")
	first := q.mustClaim()
	q.gives(q.revive(first.ID), drey.ErrNotFound)
	q.gives(q.fail(first, errBroken), nil)
	for range maxAttempts - 1 {
		q.clock = q.clock.Add(time.Hour)
		q.gives(q.fail(q.mustClaim(), errBroken), nil)
	}
	letter := q.onlyDeadLetter("broken")
	q.noneDueAfter(time.Hour)
	q.gives(q.revive(letter.ID), nil)
	again := q.mustClaim()
	q.gives(q.finish(first), errLeaseLost)
	q.gives(q.finish(again), nil)
}

func TestJobThatKillsItsWorkersIsADeadLetter(t *testing.T) {
	q := newTrial(t, "a")
	last := q.mustClaim()
	for range maxAttempts - 1 {
		last = q.claimAfter(leaseTime)
	}
	q.noneDueAfter(leaseTime)
	q.onlyDeadLetter("its lease ran out")
	q.gives(q.finish(last), errLeaseLost)
}
