// Package report presents results: in a terminal, as Markdown, HTML and SVG.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dreydb/drey/bench/internal/result"
)

// digits prints three significant digits, and never an exponent.
func digits(v float64) string {
	switch size := math.Abs(v); {
	case size < 0.005:
		return "0"
	case size < 9.995:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case size < 99.95:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}

// scale is a unit's series of names, each Step times the one before.
type scale struct {
	Step  float64  `json:"step"`
	Names []string `json:"names"`
}

var scales = map[result.Unit]scale{
	result.Nanoseconds: {1000, []string{" ns", " µs", " ms", " s"}},
	result.Bytes:       {1024, []string{" B", " KiB", " MiB", " GiB", " TiB"}},
	result.PerSecond:   {1000, []string{"/s", " k/s", " M/s"}},
	result.Done:        {1000, []string{"", " k", " M"}},
	result.Count:       {1000, []string{"", " k", " M"}},
	result.Times:       {1, []string{"x"}},
	result.Speedup:     {1, []string{"x"}},
}

func quantity(v float64, unit result.Unit) string {
	s, ok := scales[unit]
	if !ok {
		return digits(v)
	}
	for len(s.Names) > 1 && v >= s.Step-0.5 {
		v, s.Names = v/s.Step, s.Names[1:]
	}
	return digits(v) + s.Names[0]
}

func cellText(t *result.Table, l result.Line, c result.Cell) string {
	if !c.Measured() {
		return string(c.Failure)
	}
	text := quantity(c.Median(), l.Unit)
	if c.AtLeast {
		text = "> " + text
	}
	if c.Weaker {
		text += " †"
	}
	if rounds := len(c.ByRound); rounds < t.Run.Rounds {
		text += fmt.Sprintf(" (%d of %d)", rounds, t.Run.Rounds)
	}
	return text
}

func leadText(l result.Line) string {
	r, ok := l.Lead()
	if !ok {
		return ""
	}
	if r.Value < 0.01 && r.Bound != ">" {
		r.Bound, r.Value = "<", 0.01
	}
	return r.Bound + digits(r.Value) + "x " + r.Against
}

func floorText(l result.Line) string {
	r, ok := l.OverFloor()
	if !ok {
		return ""
	}
	return digits(r.Value) + "x"
}

// grid is a table as text.
type grid struct {
	Header []string
	Rows   [][]string
}

const labelColumns = 2

// newGrid lays out the lines that keep picks, without the columns that stay empty.
func newGrid(t *result.Table, keep func(result.Line) bool) grid {
	g := grid{Header: []string{"row", "metric"}}
	for _, store := range t.Stores {
		g.Header = append(g.Header, store.Name)
	}
	g.Header = append(g.Header, "Drey's lead", "Drey ÷ floor")
	for _, l := range t.Lines {
		if !keep(l) {
			continue
		}
		row := []string{l.Name(), l.Metric}
		for _, c := range l.Cells {
			row = append(row, cellText(t, l, c))
		}
		g.Rows = append(g.Rows, append(row, leadText(l), floorText(l)))
	}
	for column := len(g.Header) - 1; column >= labelColumns; column-- {
		if !slices.ContainsFunc(g.Rows, func(row []string) bool { return row[column] != "" }) {
			g.Header = slices.Delete(g.Header, column, column+1)
			for i, row := range g.Rows {
				g.Rows[i] = slices.Delete(row, column, column+1)
			}
		}
	}
	return g
}

func isMain(l result.Line) bool   { return !l.Detail }
func isDetail(l result.Line) bool { return l.Detail }

// conditions says how a table was measured, but for its command.
func conditions(t *result.Table) string {
	return fmt.Sprintf("%s, seed %d. %s. Sizes: %s.", roundsText(t), t.Run.Seed, t.Run.Machine, strings.Join(t.Sizes, ", "))
}

func roundsText(t *result.Table) string {
	rounds := fmt.Sprintf("Median of %d rounds", t.Run.Rounds)
	if t.Run.Rounds == 1 {
		rounds = "One round"
	}
	if !t.Run.Finished {
		rounds += " of a run that did not finish"
	}
	return rounds + " on " + t.Run.Started.Format("2006-01-02")
}

// notes explains the marks and the failures of a table, each once.
func notes(t *result.Table) (list []string) {
	add := func(note string) {
		if !slices.Contains(list, note) {
			list = append(list, note)
		}
	}
	for _, l := range t.Lines {
		if slices.ContainsFunc(l.Cells, func(c result.Cell) bool { return c.Weaker }) {
			add("† A weaker promise: killing the process loses acknowledged writes. Left out of Drey's lead.")
		}
	}
	for _, trial := range t.Trials {
		for _, f := range trial.Failures {
			if slices.ContainsFunc(f.Rows, func(row string) bool { return t.Has(trial.Case, row) }) {
				add(trial.Store + ", " + f.Summary())
			}
		}
	}
	return list
}

const legend = "Drey's lead is how many times better it is than the best rival in that line, which is named. Below 1x it is a loss."
