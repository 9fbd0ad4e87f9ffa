package main

import (
	"errors"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/records"
)

const (
	leaseTime    = time.Minute
	firstBackOff = 10 * time.Second // It doubles with each failure.
	maxAttempts  = 3
)

type job struct {
	ID   int64
	Task string
	// Due is when it may next be claimed. A lease and a back-off both just move that, so
	// nothing has to be put right after a crash.
	Due      time.Time
	Attempts int
	// Lease counts the claims and their outcomes. Only a worker that has its latest value
	// may report on the job.
	Lease   int
	Failure string // of the last attempt
	Dead    bool
}

var (
	byDue = records.NewIndex("due", func(j job) time.Time { return j.Due }).Partial(func(j job) bool { return !j.Dead })
	dead  = records.NewIndex("dead", func(j job) int64 { return j.ID }).Partial(func(j job) bool { return j.Dead })
	jobs  = records.NewAutoTable("jobs", func(j *job) *int64 { return &j.ID }, byDue, dead)
)

var (
	errNoneDue   = errors.New("no job is due")
	errLeaseLost = errors.New("the job is no longer this worker's")
)

// A queue may be used by any number of workers at once.
type queue struct {
	db  *drey.DB
	now func() time.Time
}

func (q queue) enqueue(task string) error {
	return q.db.Update(func(tx drey.Tx) error {
		_, err := jobs.Insert(tx.Root(), job{Task: task, Due: q.now()})
		return err
	})
}

// claim leases the job that has been due longest, or returns errNoneDue.
func (q queue) claim() (claimed job, err error) {
	err = q.db.Update(func(tx drey.Tx) error {
		now := q.now()
		for j, err := range byDue.Through(now).All(tx.Root()) {
			if err != nil {
				return err
			}
			j.Lease++
			if j.Attempts < maxAttempts {
				// The failure is written beforehand, since a worker that dies reports nothing.
				j.Attempts, j.Due, j.Failure = j.Attempts+1, now.Add(leaseTime), "its lease ran out"
				claimed = j
				return jobs.Put(tx.Root(), j)
			}
			j.Dead = true
			if err := jobs.Put(tx.Root(), j); err != nil {
				return err
			}
		}
		return nil // An error would roll back the dead letters.
	})
	if err == nil && claimed.ID == 0 {
		err = errNoneDue
	}
	return claimed, err
}

// holding runs report on a claimed job, unless its lease has gone to another worker.
func (q queue) holding(claimed job, report func(drey.Bucket, job) error) error {
	return q.db.Update(func(tx drey.Tx) error {
		j, err := jobs.Get(tx.Root(), claimed.ID)
		if errors.Is(err, drey.ErrNotFound) || err == nil && j.Lease != claimed.Lease {
			return errLeaseLost
		} else if err != nil {
			return err
		}
		return report(tx.Root(), j)
	})
}

// extend renews the lease of a job that takes long.
func (q queue) extend(claimed job) error {
	return q.holding(claimed, func(b drey.Bucket, j job) error {
		j.Due = q.now().Add(leaseTime)
		return jobs.Put(b, j)
	})
}

func (q queue) finish(claimed job) error {
	return q.holding(claimed, func(b drey.Bucket, j job) error { return jobs.Delete(b, j.ID) })
}

// fail has a job tried again after a back-off, or makes it a dead letter.
func (q queue) fail(claimed job, cause error) error {
	return q.holding(claimed, func(b drey.Bucket, j job) error {
		j.Lease++
		j.Due = q.now().Add(firstBackOff << (j.Attempts - 1))
		j.Failure, j.Dead = cause.Error(), j.Attempts >= maxAttempts
		return jobs.Put(b, j)
	})
}

// deadLetters returns the first hundred jobs that have used up their attempts.
func (q queue) deadLetters() (letters []job, err error) {
	err = q.db.View(func(tx drey.Tx) error {
		letters, _, err = dead.Page(tx.Root(), "", 100)
		return err
	})
	return letters, err
}

// revive gives a dead letter all of its attempts again.
func (q queue) revive(id int64) error {
	return q.db.Update(func(tx drey.Tx) error {
		j, err := dead.Get(tx.Root(), id)
		if err != nil {
			return err
		}
		j.Dead, j.Attempts, j.Due = false, 0, q.now()
		return jobs.Put(tx.Root(), j)
	})
}
