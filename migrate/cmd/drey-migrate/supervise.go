package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"github.com/dreydb/drey/internal/cli"
)

// supervise has a worker carry out j. The worker is gone when it returns.
func (a *app) supervise(ctx context.Context, j job) (*report, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var lastWords firstBytes
	worker := exec.CommandContext(ctx, self)
	worker.Env = append(os.Environ(), workerVariable+"=1")
	worker.Stderr = &lastWords
	orders, err := worker.StdinPipe() // stays open for as long as we live
	if err != nil {
		return nil, err
	}
	events, err := worker.StdoutPipe()
	if err != nil {
		return nil, err
	}
	var last event
	err = worker.Start()
	if err == nil {
		_ = gob.NewEncoder(orders).Encode(j) // fails only if the worker died, which Wait reports
		last = a.follow(events)
		err = worker.Wait()
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case last.Failure != nil:
		return nil, last.Failure
	case last.Report != nil:
		return last.Report, nil
	case worker.ProcessState == nil:
		return nil, fmt.Errorf("cannot start a second process: %w", err)
	}
	return nil, explainCrash(j.Source, worker.ProcessState, lastWords.kept)
}

// follow shows a worker's progress, and returns its last event.
func (a *app) follow(events io.Reader) (last event) {
	bar := display{to: a.stderr}
	defer bar.clear()
	for decoder := gob.NewDecoder(events); ; {
		var next event
		if decoder.Decode(&next) != nil {
			return last
		}
		last = next
		if a.terminal && next.Progress != nil {
			bar.show(*next.Progress)
		}
	}
}

var crashHeadline = regexp.MustCompile(`(?m)^(panic|fatal error): \S.*`)

// explainCrash gives the reason for a worker's end, without its stack traces.
func explainCrash(source string, state *os.ProcessState, lastWords []byte) error {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return failf(cli.ExitFailure, "the process that copies was ended by a signal (%v); if memory ran out, lower --memory or free some", status.Signal())
	}
	reason := crashHeadline.Find(lastWords)
	if reason == nil {
		reason, _, _ = bytes.Cut(bytes.TrimSpace(lastWords), []byte("\n"))
	}
	return failf(cli.ExitCorrupt, "%s is most likely damaged: reading it crashed its library (%v, %.200q)\n%s", source, state, reason, restoreAdvice)
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(data []byte) (int, error) {
	const limitBytes = 16 << 10
	f.kept = append(f.kept, data[:min(len(data), limitBytes-len(f.kept))]...)
	return len(data), nil
}
