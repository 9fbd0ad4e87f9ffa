// Package fieldname finds the field or the column that a user has named, and lists
// those that there are.
package fieldname

import (
	"fmt"
	"strings"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

// Find returns the index of wanted among names, or -1. If no name is exactly that, it
// ignores letter case and the blanks around a name. It fails if two fit equally well.
func Find(names []string, wanted string) (int, error) {
	found, err := findOnly(names, func(name string) bool { return name == wanted })
	if found >= 0 {
		return found, err
	}
	return findOnly(names, func(name string) bool {
		return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(wanted))
	})
}

func findOnly(names []string, fits func(string) bool) (int, error) {
	found := -1
	for i, name := range names {
		switch {
		case !fits(name):
		case found >= 0:
			return found, fmt.Errorf("both %s and %s are there; rename one", escape.Quote(names[found]), escape.Quote(name))
		default:
			found = i
		}
	}
	return found, nil
}

// Listed is how many names List shows.
const Listed = 30

// List shows names in a message.
func List(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	var quoted []string
	for _, name := range names[:min(len(names), Listed)] {
		quoted = append(quoted, escape.Quote(name))
	}
	if len(names) > Listed {
		quoted = append(quoted, "and more")
	}
	return strings.Join(quoted, ", ")
}
