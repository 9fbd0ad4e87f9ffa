// Jobqueue is a durable queue that hands out each job at least once. A worker holds a
// lease on its job, so one that stops loses it to another. A job that fails is tried again
// after a back-off, and becomes a dead letter after three attempts.
//
//	go run ./examples/jobqueue
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/dreydb/drey"
)

func startAndStop(q queue) error {
	for _, task := range []string{"resize photo", "send receipt", "print label"} {
		if err := q.enqueue(task); err != nil {
			return err
		}
	}
	interrupted, err := q.claim()
	if err != nil {
		return err
	}
	fmt.Println("stopped during", interrupted.Task)
	return nil
}

// work does all the jobs that are due. One that takes long would call extend as it goes.
func work(q queue) error {
	for {
		j, err := q.claim()
		switch {
		case errors.Is(err, errNoneDue):
			return nil
		case err != nil:
			return err
		case j.Task == "print label":
			fmt.Printf("attempt %d: failed to %s\n", j.Attempts, j.Task)
			err = q.fail(j, errors.New("out of paper"))
		default:
			fmt.Printf("attempt %d: did %s\n", j.Attempts, j.Task)
			err = q.finish(j)
		}
		if err != nil && !errors.Is(err, errLeaseLost) {
			return err
		}
	}
}

func showDeadLetters(q queue) error {
	letters, err := q.deadLetters()
	for _, j := range letters {
		fmt.Printf("dead letter: %s (%s)\n", j.Task, j.Failure)
	}
	return err
}

func run() error {
	dir, err := os.MkdirTemp("", "jobqueue")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// Each phase is a new run of the program, half a minute after the last.
	clock := time.Now()
	for _, phase := range []func(queue) error{startAndStop, work, work, work, showDeadLetters} {
		db, err := drey.Open(dir, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(phase(queue{db, func() time.Time { return clock }}), db.Close()); err != nil {
			return err
		}
		clock = clock.Add(30 * time.Second)
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
