// Package experiment defines the workloads.
//
// An experiment is a list of cases. A case is a list of steps that share one
// folder, each in a process of its own, and a step measures some rows.
package experiment

import (
	"errors"
	"slices"

	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
)

// Experiment is one published comparison.
type Experiment struct {
	Name, Summary string
	Floor         string // what its floor is, if it has one
	Cases         func(Sizes) []Case
	columns       func() []Column // nil is the whole stores
}

// Case is the unit of interleaving: in each round, every store does it in turn.
type Case struct {
	Name  string
	Steps []Step
	Floor Step // what the floor does instead, if anything
	// Prepare, if set, runs once for each store, and the rounds share its folder.
	Prepare      func(*Env) error
	Disk         int64    // a generous estimate for one store
	Unsynced     bool     // its figures are of commits that are not synced
	Waits        bool     // it mostly sleeps, however small its sizes
	NotByDefault []string // stores that the experiment runs, and this case only if asked
	Looped       []string // the rows that go through Env.Loop
}

// Step is the work of one process.
type Step struct {
	Rows   []string // if empty, the step only sets up for those after it
	Run    func(*Env) error
	Memory int64 // if set, a limit on the process that includes its page cache
}

// Rows returns the rows of all steps.
func (c Case) Rows() (rows []string) {
	for _, step := range c.Steps {
		for _, row := range step.Rows {
			if !slices.Contains(rows, row) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// StepsOf returns what a column has to do.
func (c Case) StepsOf(column string) []Step {
	if column == FloorName {
		return []Step{c.Floor}
	}
	return c.Steps
}

// Column is something that an experiment can measure.
type Column struct {
	result.Store
	Module             string
	Default, Secondary bool
}

// FloorName is the name of the floor's column.
const FloorName = "floor"

// Columns returns all that the experiment can measure, in the order of a table.
func (e Experiment) Columns() (columns []Column) {
	if e.columns != nil {
		return e.columns()
	}
	for _, k := range store.Kinds() {
		described := result.Store{Name: k.Name, Role: k.Role, Version: k.Version, Settings: k.Settings}
		columns = append(columns, Column{described, k.Module, slices.Contains(k.Default, e.Name), k.Secondary || k.Role == result.Variant})
	}
	if e.Floor != "" {
		columns = append(columns, Column{Store: result.Store{Name: FloorName, Role: result.Floor, Settings: e.Floor}, Default: true})
	}
	return columns
}

// All returns every experiment.
func All() []Experiment {
	return []Experiment{point, realData, busy, memory, large, table, open, ycsb, churn, scale, typedRecords}
}

// Find returns the experiment of that name.
func Find(name string) (Experiment, bool) {
	for _, e := range All() {
		if e.Name == name {
			return e, true
		}
	}
	return Experiment{}, false
}

var errWrongData = errors.New("wrong data")

// CauseOf classifies the error of a step.
func CauseOf(err error) result.Cause {
	switch {
	case errors.Is(err, errWrongData):
		return result.WrongData
	case errors.Is(err, store.ErrRefused):
		return result.Refused
	case errors.Is(err, errors.ErrUnsupported):
		return result.NotAvailable
	}
	return result.Failed
}
