// Package runner runs experiments: every step in a child process, with the
// stores taking turns.
package runner

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/result"
)

// Selection is what the user asked for. An empty field means the default.
type Selection struct {
	Experiments []string
	Stores      []string       // in place of each experiment's own
	Also        []string       // beside them
	Once        []string       // beside them too, but in the first round only
	Rows, Skip  *regexp.Regexp // on experiment/case/row
	Sizes       experiment.Sizes
	// Brief saves time among the default stores. A secondary one gets one round,
	// and a case that waits gets one round without them.
	Brief bool
	// Parts, if set, are all the rows that may be measured, and give their default stores.
	Parts []experiment.Part
}

// Plan is a selection, resolved.
type Plan struct {
	sizes       experiment.Sizes
	experiments []plannedExperiment
	partial     bool // it is limited to some parts
}

type plannedExperiment struct {
	experiment.Experiment
	stores []result.Store
	cases  []plannedCase
}

type plannedCase struct {
	experiment.Case
	index  int
	wanted []string
	stores []string
	once   []string // those that sit out every round but the first
}

// buildTags each add the store of their name.
var buildTags = []string{"lmdb", "sqlite"}

// BuildTags returns those that this program was built with.
func BuildTags() []string {
	known := knownStores()
	return slices.DeleteFunc(slices.Clone(buildTags), func(tag string) bool { return !known[tag] })
}

func knownStores() map[string]bool {
	known := map[string]bool{}
	for _, e := range experiment.All() {
		for _, column := range e.Columns() {
			known[column.Name] = true
		}
	}
	return known
}

// NewPlan checks a selection.
func NewPlan(s Selection) (*Plan, error) {
	known := knownStores()
	for _, name := range slices.Concat(s.Stores, s.Also, s.Once) {
		if tag, _, _ := strings.Cut(name, "-"); !known[name] && !known[tag] && slices.Contains(buildTags, tag) {
			return nil, fmt.Errorf("the store %s needs its build tag: go run -C bench -tags %s", name, tag)
		}
		if !known[name] {
			return nil, fmt.Errorf("there is no store %q; the list command shows them", name)
		}
	}
	for _, name := range s.Experiments {
		if _, ok := experiment.Find(name); !ok {
			return nil, fmt.Errorf("there is no experiment %q; the list command shows them", name)
		}
	}
	p := &Plan{sizes: s.Sizes, partial: len(s.Parts) > 0}
	for _, e := range experiment.All() {
		if len(s.Experiments) > 0 && !slices.Contains(s.Experiments, e.Name) {
			continue
		}
		if planned := s.plan(e); len(planned.cases) > 0 {
			p.experiments = append(p.experiments, planned)
		}
	}
	if len(p.experiments) == 0 {
		return nil, errors.New("no row matches for those stores; the list command shows the rows")
	}
	return p, nil
}

func (s Selection) plan(e experiment.Experiment) plannedExperiment {
	planned, used := plannedExperiment{Experiment: e}, map[string]bool{}
	for i, c := range e.Cases(s.Sizes) {
		for _, part := range s.partsOf(e, c) {
			pc := s.planCase(e, c, part)
			pc.index = i
			for _, store := range pc.stores {
				used[store] = true
			}
			if len(pc.stores) > 0 {
				planned.cases = append(planned.cases, pc)
			}
		}
	}
	for _, column := range e.Columns() {
		if used[column.Name] {
			column.Version = cmp.Or(column.Version, moduleVersion(column.Module))
			planned.stores = append(planned.stores, column.Store)
		}
	}
	return planned
}

// partsOf returns the selection's parts, or else one with all of a case and its default stores.
func (s Selection) partsOf(e experiment.Experiment, c experiment.Case) []experiment.Part {
	if len(s.Parts) > 0 {
		return s.Parts
	}
	var whole experiment.Part
	for _, column := range e.Columns() {
		switch {
		case !column.Default || slices.Contains(c.NotByDefault, column.Name) || s.Brief && c.Waits && column.Secondary:
		case c.Waits || column.Secondary:
			whole.Once = append(whole.Once, column.Name)
		default:
			whole.Stores = append(whole.Stores, column.Name)
		}
	}
	return []experiment.Part{whole}
}

func (s Selection) planCase(e experiment.Experiment, c experiment.Case, part experiment.Part) plannedCase {
	pc := plannedCase{Case: c, wanted: slices.DeleteFunc(c.Rows(), func(row string) bool {
		path := e.Name + "/" + c.Name + "/" + row
		lacks := func(rows *regexp.Regexp) bool { return rows != nil && !rows.MatchString(path) }
		return lacks(part.Rows) || lacks(s.Rows) || s.Skip != nil && s.Skip.MatchString(path)
	})}
	for _, column := range e.Columns() {
		asked := slices.Contains(slices.Concat(s.Stores, s.Also, s.Once), column.Name)
		byDefault := len(s.Stores) == 0 && slices.Contains(slices.Concat(part.Stores, part.Once), column.Name)
		if !asked && !byDefault || len(rowsOf(c.StepsOf(column.Name), pc.wanted)) == 0 {
			continue
		}
		pc.stores = append(pc.stores, column.Name)
		if slices.Contains(s.Once, column.Name) || s.Brief && !asked && slices.Contains(part.Once, column.Name) {
			pc.once = append(pc.once, column.Name)
		}
	}
	return pc
}

// rowsOf returns those of wanted that some of the steps measure.
func rowsOf(steps []experiment.Step, wanted []string) []string {
	return slices.DeleteFunc(experiment.Case{Steps: steps}.Rows(), func(row string) bool { return !slices.Contains(wanted, row) })
}

func moduleVersion(path string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range info.Deps {
		switch {
		case module.Path != path:
		case module.Replace != nil:
			return "local"
		default:
			return module.Version
		}
	}
	return ""
}

// Disk returns the most space that the plan should need at one time, and for which case.
func (p *Plan) Disk() (most int64, name string) {
	const overhead = 256 << 20 // logs and memtables
	for _, e := range p.experiments {
		for _, c := range e.cases {
			need := c.Disk + overhead
			if c.Prepare != nil {
				need *= int64(len(c.stores))
			}
			if need > most {
				most, name = need, e.Name+"/"+c.Name
			}
		}
	}
	return most, name
}

func (c plannedCase) roundsOf(store string, rounds int) int {
	if slices.Contains(c.once, store) {
		return 1
	}
	return rounds
}

func (p *Plan) trials(rounds int) (count int) {
	for _, e := range p.experiments {
		for _, c := range e.cases {
			for _, store := range c.stores {
				count += c.roundsOf(store, rounds)
			}
		}
	}
	return count
}
