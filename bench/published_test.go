package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const docs = "../docs"

func readText(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func TestDocsShowThePublishedRuns(t *testing.T) {
	made := t.TempDir()
	if err := os.WriteFile(filepath.Join(made, "benchmarks.md"), []byte(readText(t, docs, "benchmarks.md")), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := new(output).execute(t.Context(), "report", "published", "--docs", made, "--out", filepath.Join(made, "report")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"benchmarks.md", "memory.svg"} {
		if readText(t, docs, name) != readText(t, made, name) {
			t.Errorf("docs/%s is out of date; run: go run -C bench . report published --docs ../docs", name)
		}
	}
}

func TestTheReadmeRepeatsPublishedFigures(t *testing.T) {
	lines := strings.Split(readText(t, docs, "benchmarks.md"), "\n")
	// What is measured | Drey's figure | a rival, its figure | the lead
	rows := regexp.MustCompile(`(?m)^\|[^|]+\| (\d[^|]*) \| \w+, ([^|]+) \| ([\d.]+x) \|$`).FindAllStringSubmatch(readText(t, "../README.md"), -1)
	if len(rows) == 0 {
		t.Fatal("the README has no figures")
	}
	for _, row := range rows {
		hasAll := func(line string) bool {
			return !slices.ContainsFunc(row[1:], func(figure string) bool { return !strings.Contains(line, "| "+figure+" ") })
		}
		if !slices.ContainsFunc(lines, hasAll) {
			t.Errorf("no published line has the figures of %s", row[0])
		}
	}
}
