package report

import (
	"fmt"
	"strings"

	"github.com/dreydb/drey/bench/internal/result"
)

// Markdown returns the tables, each with its command, rounds and hardware.
func Markdown(tables []*result.Table) string {
	var out strings.Builder
	out.WriteString(legend + "\n")
	for i, t := range tables {
		if i == 0 || tables[i-1].Name != t.Name {
			fmt.Fprintf(&out, "\n### %s\n\n%s.\n", t.Name, t.Summary)
		}
		fmt.Fprintf(&out, "\n    %s\n\n%s\n\n%s\n", t.Run.Command, conditions(t), newGrid(t, isMain).markdown())
		for _, note := range notes(t) {
			fmt.Fprintf(&out, "- %s\n", note)
		}
		out.WriteString("\n<details><summary>More metrics, versions and settings</summary>\n\n")
		if details := newGrid(t, isDetail); len(details.Rows) > 0 {
			out.WriteString(details.markdown() + "\n")
		}
		for _, store := range t.Stores {
			fmt.Fprintf(&out, "- %s: %s\n", versioned(store), store.Settings)
		}
		out.WriteString("\n</details>\n")
	}
	return strings.ReplaceAll(out.String(), "\n\n\n", "\n\n")
}

func (g grid) markdown() string { return g.writer(labelColumns).RenderMarkdown() + "\n" }

func versioned(s result.Store) string { return strings.TrimSpace(s.Name + " " + s.Version) }
