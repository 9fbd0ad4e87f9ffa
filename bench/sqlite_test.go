//go:build sqlite

package main

import (
	"strings"
	"testing"
)

func TestSQLiteDoesEveryRowOfItems(t *testing.T) {
	t.Parallel()
	run, err := runTiny(t, "records", "--run", "items", "--stores", "sqlite,sqlite-tuned")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(run.Command, "sqlite . records") {
		t.Errorf("the command to repeat it lacks the tag: %s", run.Command)
	}
	wantEveryCell(t, run, "sqlite", "sqlite-tuned")
}
