package guard

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
)

const (
	library = "github.com/dreydb/drey"
	root    = "../.."
)

var repository = os.DirFS(root)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	content, err := fs.ReadFile(files, name)
	must(t, err)
	return string(content)
}

// goCommand returns a go command that runs in the folder of a module.
func goCommand(t *testing.T, module string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = path.Join(root, module)
	return command
}

// within reports whether name is one of the parents, or lies below one.
func within(name string, parents ...string) bool {
	for _, parent := range parents {
		if name == parent || strings.HasPrefix(name, parent+"/") {
			return true
		}
	}
	return false
}

func report(t *testing.T, faults []string) {
	t.Helper()
	for _, fault := range faults {
		t.Error(fault)
	}
}

// wantFault wants a fault that mentions the words, or none if they are empty.
func wantFault(t *testing.T, faults []string, words string) {
	t.Helper()
	got := strings.Join(faults, "\n")
	if (got == "") != (words == "") || !strings.Contains(got, words) {
		t.Errorf("got the faults %q, want %q", got, words)
	}
}
