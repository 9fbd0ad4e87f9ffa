package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/dreydb/drey/bench/internal/result"
)

// leastChange keeps out changes that are certain but too small to matter.
const leastChange = 0.03

// Compare returns the figures that differ between two runs by more than noise:
// by a Mann-Whitney U test at 5%, and by at least leastChange.
func Compare(before, after *result.Run, details bool) string {
	var c comparison
	if before.Machine != after.Machine {
		c.warn("The runs are from different machines.")
	}
	later := result.Tables(after)
	for _, old := range result.Tables(before) {
		i := slices.IndexFunc(later, func(t *result.Table) bool { return t.Name == old.Name })
		if i < 0 {
			continue
		}
		if !slices.Equal(old.Sizes, later[i].Sizes) {
			c.warn("The sizes of " + old.Name + " differ.")
		}
		c.tables(old, later[i], details)
	}
	var out strings.Builder
	if len(c.rows) > 0 {
		out.WriteString(Columns([]string{"row", "metric", "store", "before", "after", "change"}, c.rows))
	}
	fmt.Fprintf(&out, "%d of the %d figures in both runs changed beyond noise.\n", len(c.rows), c.compared)
	for _, warning := range c.warnings {
		out.WriteString(Wrap("", warning))
	}
	return out.String()
}

type comparison struct {
	rows     [][]string
	warnings []string
	compared int
}

func (c *comparison) warn(warning string) {
	if !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

func (c *comparison) tables(before, after *result.Table, details bool) {
	for _, old := range before.Lines {
		i := slices.IndexFunc(after.Lines, func(l result.Line) bool {
			return l.Name() == old.Name() && (l.Metric == old.Metric || l.Metric == "" || old.Metric == "")
		})
		if i < 0 || old.Detail && !details {
			continue
		}
		for _, was := range old.Cells {
			now := after.Lines[i].Cell(was.Name)
			wasText, nowText := shortCellText(before, old, was), shortCellText(after, after.Lines[i], now)
			if wasText == "" || nowText == "" {
				continue
			}
			c.compared++
			if change := c.change(was, now, old.Unit); change != "" {
				c.rows = append(c.rows, []string{before.Name + "/" + old.Name(), old.Metric, was.Name, wasText, nowText, change})
				if strings.Contains(wasText+nowText, "*") {
					c.warn(fewerRoundsNote)
				}
			}
		}
	}
}

// change describes how a cell moved, or is empty if that may be noise.
func (c *comparison) change(was, now result.Cell, unit result.Unit) string {
	if was.Failure != now.Failure {
		return "outcome"
	}
	if !was.Measured() || !now.Measured() {
		return ""
	}
	test := benchmath.AssumeNothing.Compare(
		benchmath.NewSample(was.Values(), &benchmath.DefaultThresholds), benchmath.NewSample(now.Values(), &benchmath.DefaultThresholds))
	if min(test.N1, test.N2) < 4 {
		c.warn("Some figures have fewer than four rounds, which is too few to tell a change from noise.")
	}
	from, to := was.Median(), now.Median()
	if test.P > test.Alpha || math.Abs(to-from) < leastChange*from || quantity(from, unit) == quantity(to, unit) {
		return ""
	}
	verdict := "worse"
	if to > from == unit.MoreIsBetter() {
		verdict = "better"
	}
	if from == 0 {
		return verdict
	}
	return fmt.Sprintf("%+.0f%% %s", 100*(to-from)/from, verdict)
}
