package main

import (
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/cli/progress"
)

// workerVariable, if set, makes the process a worker.
const workerVariable = "DREY_MIGRATE_WORKER"

// job is what a worker is to do. It arrives on standard input, which unlike the
// arguments keeps the keys private.
type job struct {
	Source, ValueDir string
	SourceKeys       [][]byte // of which one should fit
	Staging          string   // the only folder that the worker writes to

	StoreKey                   []byte
	Compression                drey.Compression
	MemoryBytes                int64
	NoEncryption, SkipOversize bool
}

func (j job) storeDir() string { return filepath.Join(j.Staging, stagedStore) }

// event is a message on a worker's standard output, with one field set. Its
// last is a report or a failure, unless it crashes.
type event struct {
	Progress *status
	Report   *report
	Failure  *failure
}

// serve is the main function of a worker.
func serve() int {
	// Stopping is the supervisor's decision.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		fmt.Fprintf(os.Stderr, "drey-migrate: unset %s, which is for the command's own use\n", workerVariable)
		return int(cli.ExitUsage)
	}
	orphaned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the supervisor does
		close(orphaned)
	}()
	var m meter
	outcome := make(chan event, 1)
	go func() {
		if done, err := j.carryOut(&m); err != nil {
			outcome <- event{Failure: asFailure(err)}
		} else {
			outcome <- event{Report: done}
		}
	}()
	if !relay(&m, outcome, orphaned) {
		abandon(j.Staging)
		return int(cli.ExitFailure)
	}
	return int(cli.ExitOK)
}

// relay sends events, and reports whether the supervisor lived to get the last.
func relay(m *meter, outcome <-chan event, orphaned <-chan struct{}) bool {
	events := gob.NewEncoder(os.Stdout)
	for tick := time.Tick(progress.RedrawInterval); ; {
		select {
		case <-tick:
			if events.Encode(event{Progress: m.read()}) != nil {
				return false
			}
		case last := <-outcome:
			return events.Encode(last) == nil
		case <-orphaned:
			return false
		}
	}
}

// abandon cleans up for a supervisor that was killed. The copy is still adding
// files, so the folder first gets a name that the copy does not know.
func abandon(staging string) {
	if doomed := staging + "-abandoned"; os.Rename(staging, doomed) == nil {
		staging = doomed
	}
	os.RemoveAll(staging)
}
