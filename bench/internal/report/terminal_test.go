package report

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dreydb/drey/bench/internal/result"
)

func expectToFit(t *testing.T, text string) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if width := utf8.RuneCountInString(line); width > 100 {
			t.Errorf("%d columns: %s", width, line)
		}
	}
}

func TestAnyNumberOfStoresFitsWithNoFigureLost(t *testing.T) {
	run := newRun(timing, rounds{"drey": {10, 10}})
	e := run.Experiments[0]
	e.Stores = e.Stores[:1:1]
	var figures []string
	for i := range 40 {
		name, figure := fmt.Sprint("rival-with-settings-", i), timing
		figure.Value = float64(100 + i)
		e.Stores = append(e.Stores, result.Store{Name: name, Role: result.Rival})
		e.Trials = append(e.Trials, result.Trial{Case: "c", Store: name, Round: 1, Figures: []result.Figure{figure}})
		figures = append(figures, fmt.Sprint(100+i, " ns*"))
	}
	e.Trials[1].Failures = []result.Failure{{Cause: result.Failed, Message: strings.Repeat("long", 60), Rows: []string{"r"}}}
	text := Terminal(result.Tables(run), false)
	expectToFit(t, text)
	expect(t, text, figures...)
}

func TestCellsThatAreTooWideAreWrapped(t *testing.T) {
	text := Columns([]string{"a", "b"}, [][]string{{strings.Repeat("x", 70), strings.Repeat("some words ", 20)}})
	expectToFit(t, text)
	expect(t, text, strings.Repeat("x", 70))

	text = Columns([]string{"a", "b"}, [][]string{{strings.Repeat("x", 150), strings.Repeat("y", 150)}})
	if expectToFit(t, text); strings.Count(text, "x") != 150 || strings.Count(text, "y") != 150 {
		t.Errorf("some of it is lost:\n%s", text)
	}
}
