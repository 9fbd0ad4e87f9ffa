// Package recordtest holds what apidiff cannot see, such as flags and the
// numbers of a message's fields, to a record of one promise to a line.
package recordtest

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "add new lines to the records in api/")

// Hold fails unless the file has exactly the current lines. With -update it
// records new lines, but never drops one.
func Hold(t testing.TB, path string, current []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	switch gone, added := without(recorded, current), without(current, recorded); {
	case len(gone) > 0:
		t.Errorf("losing these lines of %s would break programs:\n%s", path, strings.Join(gone, "\n"))
	case len(added) == 0:
	case *update:
		lines := slices.Sorted(slices.Values(current))
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s lacks these lines. If they are to work for ever, run this test with -update:\n%s", path, strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// Commands returns a line for a command and each beneath it, and for every name
// of the flags that they declare.
func Commands(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" or "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s or -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, Commands(child)...)
	}
	return lines
}
