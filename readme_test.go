package drey_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestProgramInTheReadmeRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	t.Parallel()
	programs := regexp.MustCompile("(?s)```go\r?\n(package main\\s.*?)```").FindAllSubmatch(storetest.Need(os.ReadFile("README.md"))(t), -1)
	storetest.WantEqual(t, "programs", len(programs), 1)
	dir := t.TempDir()
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "program.exe")
	storetest.Must(t, os.WriteFile(source, programs[0][1], 0o644))
	run := func(in string, name string, args ...string) string {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Dir = in
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
		return string(output)
	}
	run(".", "go", "build", "-o", binary, source) // from here, its import is this checkout
	storetest.WantEqual(t, "output", run(dir, binary), "user/ada = Ada Lovelace\n")
	storetest.WantValue(t, storetest.In(t, filepath.Join(dir, "app.drey"), drey.Options{ReadOnly: true}), "user/ada", "Ada Lovelace")
}
