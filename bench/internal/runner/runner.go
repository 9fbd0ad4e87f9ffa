package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

// Runner carries out a plan.
type Runner struct {
	Dir      string // the data goes in a new folder in it
	Profiles string // a folder for the children's CPU profiles, if set
	Limits   Limits
	// Starting is called before each trial, and Recorded once it is in the run.
	Starting func(done, total int, name string)
	Recorded func(result.Trial) error
}

// Run fills in a run that has its seed and rounds. It leaves no data behind,
// even if ctx ends.
func (r *Runner) Run(ctx context.Context, p *Plan, run *result.Run) (err error) {
	root, err := os.MkdirTemp(r.Dir, "drey-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	s := &progress{Runner: r, root: root, run: run, total: p.trials(run.Rounds)}
	for _, e := range p.experiments {
		record := &result.Experiment{Name: e.Name, Summary: e.Summary, Sizes: p.sizes.Describe(e.Name), Stores: e.stores}
		run.Experiments = append(run.Experiments, record)
		for _, c := range e.cases {
			base := job{Experiment: e.Name, Case: c.index, Seed: run.Seed, Sizes: p.sizes}
			if err := s.runCase(ctx, record, c, base); err != nil {
				return err
			}
		}
	}
	run.Finished = true
	return nil
}

// progress is a run under way.
type progress struct {
	*Runner
	root        string
	run         *result.Run
	done, total int
}

// entrant is one store's state through the rounds of a case.
type entrant struct {
	job      // Wanted loses the rows that fail, so no later round waits for them
	prepared bool
}

func (p *progress) runCase(ctx context.Context, record *result.Experiment, c plannedCase, base job) error {
	caseDir := filepath.Join(p.root, "case")
	base.Shared = filepath.Join(caseDir, "shared")
	entrants := make([]entrant, len(c.stores))
	for i, name := range c.stores {
		base.Store, base.Dir, base.Wanted = name, filepath.Join(caseDir, name), rowsOf(c.StepsOf(name), c.wanted)
		entrants[i].job = base
	}
	for round := range p.run.Rounds {
		for turn := range entrants {
			// The order rotates, so that no store always goes first.
			e := &entrants[(turn+round)%len(entrants)]
			if round >= c.roundsOf(e.Store, p.run.Rounds) {
				continue
			}
			if p.done++; len(e.Wanted) == 0 {
				continue
			}
			p.Starting(p.done-1, p.total, fmt.Sprintf("%s/%s %s, round %d", record.Name, c.Name, e.Store, round+1))
			trial := result.Trial{Case: c.Name, Store: e.Store, Round: round + 1}
			if err := p.runTrial(ctx, c.Case, e, &trial); err != nil {
				return err
			}
			record.Trials = append(record.Trials, trial)
			if err := p.Recorded(trial); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(caseDir)
}

func (p *progress) runTrial(ctx context.Context, c experiment.Case, e *entrant, trial *result.Trial) error {
	if err := os.MkdirAll(e.Dir, 0o755); err != nil {
		return err
	}
	if c.Prepare != nil && !e.prepared && e.Store != experiment.FloorName {
		e.prepared = true
		if err := p.runStep(ctx, c, e, prepareStep, trial); err != nil {
			return err
		}
	}
	steps := c.StepsOf(e.Store)
	for i, step := range steps {
		setsUp := len(step.Rows) == 0 && len(e.Wanted) > 0
		if setsUp || len(rowsOf(steps[i:i+1], e.Wanted)) > 0 {
			if err := p.runStep(ctx, c, e, i, trial); err != nil {
				return err
			}
		}
	}
	if c.Prepare != nil {
		return nil
	}
	return os.RemoveAll(e.Dir)
}

func (p *progress) runStep(ctx context.Context, c experiment.Case, e *entrant, index int, trial *result.Trial) error {
	// No child should pay for what the last one left to write.
	if err := system.Quiesce(p.root); err != nil {
		return err
	}
	j, step := e.job, experiment.Step{}
	if j.Step, j.Round = index, trial.Round; index != prepareStep {
		step = c.StepsOf(e.Store)[index]
	}
	if p.Profiles != "" {
		j.Profile = filepath.Join(p.Profiles, fmt.Sprintf("%s.%s.%s.round%d.step%d.pprof", j.Experiment, c.Name, j.Store, trial.Round, index+1))
	}
	o, err := p.Limits.confined(ctx, j, step.Memory)
	if err != nil {
		return err
	}
	kind, _ := store.Find(e.Store)
	for _, figure := range o.figures {
		figure.Weaker = c.Unsynced && kind.LosesUnsynced
		trial.Figures = append(trial.Figures, figure)
	}
	if trial.Round == 1 { // one curve for each store is all that a chart can show
		trial.Series = append(trial.Series, o.series...)
	}
	if o.failure != nil {
		o.failure.Message = strings.ReplaceAll(o.failure.Message, e.Dir, "DIR")
		e.fail(step, *o.failure, trial)
	}
	return nil
}

// fail records the rows that a failure costs, and gives them up.
func (e *entrant) fail(step experiment.Step, failure result.Failure, trial *result.Trial) {
	own := rowsOf([]experiment.Step{step}, e.Wanted)
	measured := func(row string) bool {
		return slices.ContainsFunc(trial.Figures, func(f result.Figure) bool { return f.Row == row })
	}
	switch {
	case failure.Cause == result.WrongData:
		// The speed of a store that loses data means nothing.
		failure.Rows, trial.Figures, trial.Series = e.Wanted, nil, nil
	case len(own) > 0 && (failure.Cause == result.NotAvailable || failure.Cause == result.Refused):
		failure.Rows = own // it ended in good order, so later steps can go on
	default:
		failure.Rows = slices.DeleteFunc(slices.Clone(e.Wanted), measured)
		if len(failure.Rows) == 0 {
			// Everything was measured, but not verified.
			failure.Rows = own
			trial.Figures = slices.DeleteFunc(trial.Figures, func(f result.Figure) bool { return slices.Contains(own, f.Row) })
		}
	}
	trial.Failures = append(trial.Failures, failure)
	e.Wanted = slices.DeleteFunc(slices.Clone(e.Wanted), func(row string) bool { return slices.Contains(failure.Rows, row) })
}
