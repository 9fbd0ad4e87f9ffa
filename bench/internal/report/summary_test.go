package report

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

// newPutRun returns a run with one line of the summary.
func newPutRun(values rounds) *result.Run {
	run := newRun(result.Figure{Row: "64B", Metric: "time/op", Unit: result.Nanoseconds}, values)
	e := run.Experiments[0]
	e.Name = "point"
	for i := range e.Trials {
		e.Trials[i].Case = "put-synced"
	}
	return run
}

func TestTheSummaryWordsALossLikeAWin(t *testing.T) {
	for want, rival := range map[string]float64{"4.00x better": 400, "4.00x worse": 25, "level": 102, "1.05x worse": 95} {
		run := newPutRun(rounds{"drey": {100}, "slow": {900}, "quick": {rival}})
		expect(t, summarize(result.Tables(run)).markdown(), "| Put 64 B and sync | 100 ns | quick, ", "| "+want+" |")
	}
}

func TestTheSummaryShowsABoundAndAFailureOfDrey(t *testing.T) {
	run := newPutRun(rounds{"drey": {100}, "quick": {25}})
	drey := &run.Experiments[0].Trials[0]
	drey.Figures[0].AtLeast = true
	expect(t, summarize(result.Tables(run)).markdown(), "| > 100 ns | quick, 25.0 ns | >4.00x worse |")
	drey.Figures, drey.Failures = nil, []result.Failure{{Cause: result.Crashed, Rows: []string{"64B"}}}
	expect(t, summarize(result.Tables(run)).markdown(), "| crashed | quick, 25.0 ns |")
}

func TestTheSummaryTakesTheLowestLeadThatHasEnoughRounds(t *testing.T) {
	lowest := newPutRun(rounds{"drey": {10, 10, 10}, "quick": {20, 20, 20}})
	higher := newPutRun(rounds{"drey": {10, 10, 10, 10}, "slow": {90, 90, 90, 90}})
	thin := newPutRun(rounds{"drey": {10}, "drey-variant": {1}, "slow": {11}})
	thin.Machine.CPU = "abacus"
	expect(t, summarize(result.Tables(lowest, higher, thin)).markdown(), "2.00x better")
	expect(t, summarize(result.Tables(thin, higher, lowest)).markdown(), "2.00x better")
	expect(t, summarize(result.Tables(thin)).markdown(), "1.10x better", "abacus", "fewer than 3 rounds: 1.")
}

func TestTheChartDrawsALossAsLongAsAWin(t *testing.T) {
	reach := func(rival float64) int {
		svg, err := SummaryChart(result.Tables(newPutRun(rounds{"drey": {100}, "quick": {rival}})))
		bar := regexp.MustCompile(`M \d+ \d+\s+L (\d+) \d+\s+L \d+ \d+\s+L \d+ \d+\s+L \d+ \d+"`).FindSubmatch(svg[len(svg)/2:])
		if err != nil || bar == nil {
			t.Fatalf("%v:\n%s", err, svg)
		}
		end, _ := strconv.Atoi(string(bar[1]))
		return end - axisX
	}
	if win, loss := reach(400), reach(25); win != 2*stepWidth || loss != -win {
		t.Errorf("a win of 4x reaches %d, and a loss of 4x %d", win, loss)
	}
}

func TestEveryReportHasTheSummaryAndTheRunsNotes(t *testing.T) {
	run := newPutRun(rounds{"drey": {100}, "quick": {25}})
	run.Notes = []string{"Some rows were left out."}
	tables := result.Tables(run)
	page, err := HTML(tables)
	if err != nil {
		t.Fatal(err)
	}
	opening, _, _ := strings.Cut(string(page), "<section")
	expect(t, opening, `<img src="data:image/svg`)
	for _, text := range []string{opening, Markdown(tables), Terminal(tables, false)} {
		expect(t, text, "Put 64 B and sync", "4.00x worse", run.Notes[0])
	}
}
