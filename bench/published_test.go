package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestDocsShowThePublishedRuns(t *testing.T) {
	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	const docs = "../docs"
	made := t.TempDir()
	if err := os.WriteFile(filepath.Join(made, "benchmarks.md"), read(docs, "benchmarks.md"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := new(output).execute(t.Context(), "report", "published", "--docs", made, "--out", filepath.Join(made, "report")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"benchmarks.md", "memory.svg"} {
		if !bytes.Equal(read(docs, name), read(made, name)) {
			t.Errorf("docs/%s is out of date; run: go run -C bench . report published --docs ../docs", name)
		}
	}
}
