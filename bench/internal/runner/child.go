package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/result"
)

// A child is this same program with childVariable set. It reads one job from
// standard input, and writes events to standard output.
const childVariable = "DREY_BENCH_CHILD"

type job struct {
	Experiment string
	Case, Step int // Step may be prepareStep
	Store, Dir string
	Shared     string
	Seed       uint64
	Round      int
	Sizes      experiment.Sizes
	Wanted     []string
	Profile    string // a file for a CPU profile, if set
}

const prepareStep = -1

// event has one field set. A child that ends without Done or a Failure has crashed.
type event struct {
	Figure  *result.Figure  `json:",omitempty"`
	Series  *result.Series  `json:",omitempty"`
	Failure *result.Failure `json:",omitempty"`
	Done    bool            `json:",omitempty"`
}

// ServeChild does a job and exits, if this process is a child. Call it first in
// main or TestMain.
func ServeChild() {
	experiment.ServeFollower()
	if os.Getenv(childVariable) == "" {
		return
	}
	signal.Ignore(os.Interrupt) // the parent decides, and cleans up
	out := sink{json.NewEncoder(os.Stdout)}
	os.Stdout = os.Stderr // in case a store prints
	var j job
	err := json.NewDecoder(os.Stdin).Decode(&j)
	if err == nil {
		go exitWithParent()
		err = j.run(out)
	}
	if err != nil {
		out.send(event{Failure: &result.Failure{Cause: experiment.CauseOf(err), Message: err.Error()}})
	} else {
		out.send(event{Done: true})
	}
	os.Exit(0)
}

// exitWithParent relies on standard input closing, however the parent ends.
func exitWithParent() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func (j job) run(out sink) (err error) {
	e, ok := experiment.Find(j.Experiment)
	if !ok {
		return fmt.Errorf("there is no experiment %q", j.Experiment)
	}
	c := e.Cases(j.Sizes)[j.Case]
	run := c.Prepare
	if j.Step != prepareStep {
		run = c.StepsOf(j.Store)[j.Step].Run
	}
	if j.Profile != "" {
		file, createErr := os.Create(j.Profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return run(&experiment.Env{Dir: j.Dir, Shared: j.Shared, Store: j.Store, Seed: j.Seed, Round: j.Round, Wanted: j.Wanted, Sink: out})
}

type sink struct{ events *json.Encoder }

func (s sink) send(e event) {
	if err := s.events.Encode(e); err != nil {
		panic(err)
	}
}

func (s sink) Figure(f result.Figure)      { s.send(event{Figure: &f}) }
func (s sink) Series(series result.Series) { s.send(event{Series: &series}) }

func (s sink) Die() {
	pprof.StopCPUProfile()
	s.send(event{Done: true})
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	panic(fmt.Sprint("still alive after a kill: ", err))
}
