package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/result"
)

// rounds is each store's figure in every round.
type rounds map[string][]float64

var testStores = []result.Store{
	{Name: "drey", Role: result.Subject}, {Name: "drey-variant", Role: result.Variant},
	{Name: "slow", Role: result.Rival}, {Name: "quick", Role: result.Rival}, {Name: "floor", Role: result.Floor},
}

func newRun(like result.Figure, values rounds) *result.Run {
	e := &result.Experiment{Name: "memory", Sizes: []string{"memory.data=1GB"}, Stores: testStores}
	for _, store := range testStores {
		for round, value := range values[store.Name] {
			like.Value = value
			e.Trials = append(e.Trials, result.Trial{Case: "c", Store: store.Name, Round: round + 1, Figures: []result.Figure{like}})
		}
	}
	return &result.Run{Rounds: len(values["drey"]), Finished: true, Experiments: []*result.Experiment{e}}
}

var timing = result.Figure{Row: "r", Metric: "time", Unit: result.Nanoseconds}

func expect(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestLeadIsTheMedianOfEachRoundsRatioToTheBestRival(t *testing.T) {
	values := rounds{
		"drey": {10, 20, 40}, "drey-variant": {1, 1, 1}, "slow": {900, 900, 900}, "quick": {50, 40, 120}, "floor": {5, 10, 20},
	}
	expect(t, Markdown(result.Tables(newRun(timing, values))), "| 20.0 ns | 1.00 ns | 900 ns | 50.0 ns | 10.0 ns | 3.00x quick | 2.00x |")

	rate := result.Figure{Row: "r", Metric: "throughput", Unit: result.PerSecond}
	expect(t, Markdown(result.Tables(newRun(rate, values))), "| 0.02x slow |")
}

func TestATinyRatioIsNotPrintedAsZero(t *testing.T) {
	values := rounds{"drey": {1}, "floor": {900}}
	expect(t, Markdown(result.Tables(newRun(timing, values))), "| 900 ns | <0.01x |")

	share := result.Figure{Row: "r", Metric: "disk ÷ data", Unit: result.Times}
	expect(t, Markdown(result.Tables(newRun(share, rounds{"drey": {0.001}}))), "| <0.01x |")
}

func TestMarksOfACell(t *testing.T) {
	for want, change := range map[string]func(quick *result.Trial){
		"| 20.0 ns † | 9.00x slow |":   func(quick *result.Trial) { quick.Figures[0].Weaker = true },
		"| > 20.0 ns | >2.00x quick |": func(quick *result.Trial) { quick.Figures[0].AtLeast = true },
		"| 20.0 ns (1 of 2) | 2.00x quick |": func(quick *result.Trial) {
			quick.Figures, quick.Failures = nil, []result.Failure{{Cause: result.TimeLimit, Rows: []string{"r"}}}
		},
		"| wrong data | 9.00x slow |": func(quick *result.Trial) {
			quick.Figures, quick.Failures = nil, []result.Failure{{Cause: result.WrongData, Rows: []string{"r"}}}
		},
	} {
		run := newRun(timing, rounds{"drey": {10, 10}, "slow": {90, 90}, "quick": {20, 20}})
		trials := run.Experiments[0].Trials
		change(&trials[len(trials)-1])
		expect(t, Markdown(result.Tables(run)), want)
	}
}

func TestALaterRunReplacesOnlyWhatItRepeats(t *testing.T) {
	first := newRun(timing, rounds{"drey": {10}, "slow": {90}})
	otherSize := newRun(timing, rounds{"drey": {11}, "slow": {91}})
	otherSize.Experiments[0].Sizes = []string{"memory.data=2GB"}
	for name, c := range map[string]struct {
		later  *result.Run
		tables int
	}{
		"the same":     {newRun(timing, rounds{"drey": {11}, "slow": {91}}), 1},
		"fewer stores": {newRun(timing, rounds{"drey": {11}}), 2},
		"another size": {otherSize, 2},
	} {
		if tables := result.Tables(first, c.later); len(tables) != c.tables || tables[len(tables)-1].Run != c.later {
			t.Errorf("%s: %d tables, want %d ending with the later run's", name, len(tables), c.tables)
		}
	}
}

func TestCompareShowsOnlyChangesBeyondNoise(t *testing.T) {
	before := newRun(timing, rounds{"drey": {100, 101, 102, 103, 104}, "slow": {100, 150, 200, 250, 300}, "quick": {500, 501, 502, 503, 504}})
	after := newRun(timing, rounds{"drey": {50, 51, 51, 53, 54}, "slow": {110, 160, 240, 260, 310}, "quick": {505, 506, 507, 508, 509}})
	expect(t, Compare(before, after, false), "-50% better", "1 of the 3 figures")
	expect(t, Compare(after, before, false), "+100% worse")
	expect(t, Compare(newRun(timing, rounds{"drey": {1}}), newRun(timing, rounds{"drey": {9}}), false), "0 of the 1", "too few")
}

func TestSpliceKeepsTheRestOfThePage(t *testing.T) {
	tables := result.Tables(newPutRun(rounds{"drey": {10}}))
	once, err := Splice("above\n"+figuresStart+"\nstale\n"+figuresEnd+"\nbelow\n", tables)
	if err != nil || strings.Contains(once, "stale") {
		t.Fatalf("%v:\n%s", err, once)
	}
	expect(t, once, "above\n", "10.0 ns", "\nbelow\n")
	if twice, _ := Splice(once, tables); twice != once {
		t.Errorf("a second splice changed the page:\n%s", twice)
	}
	if _, err := Splice("no markers", tables); err == nil {
		t.Error("a page without markers was accepted")
	}
	if _, err := Splice(once, result.Tables(newRun(timing, rounds{"drey": {10}}))); err == nil {
		t.Error("runs with no line of the summary emptied it")
	}
}

func TestTheDocsSayWhatTablesShareOnceAndLeaveOutDetails(t *testing.T) {
	detail := result.Figure{Row: "r", Metric: "B/op", Unit: result.Bytes, Detail: true}
	first, second := newRun(timing, rounds{"drey": {9000}, "slow": {10}}), newRun(timing, rounds{"drey": {7}})
	first.Machine.CPU, second.Machine.CPU = "abacus", "abacus"
	first.Experiments[0].Trials[0].Figures = append(first.Experiments[0].Trials[0].Figures, detail)
	page := Figures(result.Tables(first, second))
	if expect(t, page, "<0.01x slow", "7.00 ns"); strings.Count(page, "abacus") != 1 || strings.Contains(page, "B/op") {
		t.Errorf("the page is:\n%s", page)
	}
	second.Machine.CPU = "slide rule"
	expect(t, Figures(result.Tables(first, second)), "abacus", "slide rule")
}

func TestMemoryChartLabelsEachBarWithItsOwnFigures(t *testing.T) {
	run := newRun(timing, rounds{"drey": {1e9}, "slow": {9e9}})
	for i, peak := range []float64{30 << 20, 4 << 30} {
		trial := &run.Experiments[0].Trials[i]
		trial.Figures = append(trial.Figures, result.Figure{Row: "r", Metric: result.PeakMemory, Unit: result.Bytes, Value: peak})
	}
	svg, err := MemoryChart(result.Tables(run))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, string(svg), "drey (1.00 s)", "30.0 MiB", "slow (9.00 s)", "4.00 GiB")
}

func TestHTMLStandsAloneAndEscapes(t *testing.T) {
	page, err := HTML(result.Tables(newRun(result.Figure{Row: "</script><b>", Metric: "time", Unit: result.Nanoseconds}, rounds{"drey": {10, 30}})))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Chart.js v", "Permission is hereby granted", `"median":20,"min":10,"max":30`} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if found := regexp.MustCompile(`<(script|img|link)[^>]* (src|href)=|</script><b>`).Find(page); found != nil {
		t.Errorf("the page holds %s", found)
	}
}
