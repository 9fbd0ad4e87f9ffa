package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dreydb/drey/bench/internal/report"
	"github.com/dreydb/drey/bench/internal/result"
)

func readText(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// rewriteCopyOfDocs reports some runs into a copy of the pages that have a
// summary. It returns the copy's folder, and what was printed.
func rewriteCopyOfDocs(t *testing.T, args ...string) (dir, printed string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "docs"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"README.md", "docs/benchmarks.md"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(readText(t, "..", name)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	args = append(args, "--docs", filepath.Join(dir, "docs"), "--readme", filepath.Join(dir, "README.md"), "--out", filepath.Join(dir, "report"))
	return dir, print100Wide(t, append([]string{"report"}, args...)...)
}

// print100Wide returns what a command prints, having checked its width. Only a path may be longer.
func print100Wide(t *testing.T, args ...string) string {
	t.Helper()
	var out output
	if err := out.execute(t.Context(), args...); err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(out.text.String(), "\n") {
		if width := utf8.RuneCountInString(line); width > 100 && !strings.HasPrefix(line, "wrote ") {
			t.Errorf("%s prints %d columns: %s", args[0], width, line)
		}
	}
	return out.text.String()
}

func TestDocsShowThePublishedRuns(t *testing.T) {
	made, printed := rewriteCopyOfDocs(t, "published", "--details")
	for _, name := range []string{"README.md", "docs/benchmarks.md", "docs/figures.md", "docs/summary.svg", "docs/memory.svg"} {
		if readText(t, "..", name) != readText(t, made, name) {
			t.Errorf("%s is out of date; run: go run -C bench . report published --docs ../docs --readme ../README.md", name)
		}
	}
	_, summary, _ := strings.Cut(printed, "\nSummary\n")
	compared := strings.Count(summary, "x better\n") + strings.Count(summary, "x worse\n") + strings.Count(summary, " level\n")
	if compared != len(report.Headlines) {
		t.Errorf("the published runs have a rival for %d of the summary's %d lines:\n%s", compared, len(report.Headlines), summary)
	}
}

func TestListHelpAndCompareFitATerminal(t *testing.T) {
	print100Wide(t, "list")
	print100Wide(t, "--help")
	print100Wide(t, "report", "--help")

	// This run has long names. It gets the rounds that a comparison needs, and then every figure changes.
	run, err := result.Load("published/real-documents.json")
	if err != nil {
		t.Fatal(err)
	}
	e := run.Experiments[0]
	before, after := filepath.Join(t.TempDir(), "before.json"), filepath.Join(t.TempDir(), "after.json")
	for _, trial := range e.Trials {
		trial.Round, trial.Figures = trial.Round+run.Rounds, slices.Clone(trial.Figures)
		e.Trials = append(e.Trials, trial)
	}
	beforeErr := run.Save(before)
	for _, trial := range e.Trials {
		for i := range trial.Figures {
			trial.Figures[i].Value *= 100
		}
	}
	if err := errors.Join(beforeErr, run.Save(after)); err != nil {
		t.Fatal(err)
	}
	if printed := print100Wide(t, "compare", before, after, "--details"); !strings.Contains(printed, "real/documents/settled-hot-first") {
		t.Errorf("compare printed:\n%s", printed)
	}
}
