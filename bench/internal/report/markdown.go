package report

import (
	"fmt"
	"strings"

	"github.com/dreydb/drey/bench/internal/result"
)

// Markdown returns the summary and the tables, each with its command, rounds and hardware.
func Markdown(tables []*result.Table) string {
	var out strings.Builder
	if s := summarize(tables); len(s) > 0 {
		out.WriteString(s.markdown() + "\n")
	}
	for _, note := range runNotes(tables) {
		out.WriteString(note + "\n\n")
	}
	out.WriteString(legend + "\n")
	for i, t := range tables {
		if i == 0 || tables[i-1].Name != t.Name {
			fmt.Fprintf(&out, "\n### %s\n\n%s.\n", t.Name, t.Summary)
		}
		fmt.Fprintf(&out, "\n    %s\n\n%s\n\n%s\n", t.Run.Command, conditions(t), newGrid(t, isMain, cellText).markdown())
		for _, note := range notes(t) {
			fmt.Fprintf(&out, "- %s\n", note)
		}
		out.WriteString("\n<details><summary>More metrics, versions and settings</summary>\n\n")
		if details := newGrid(t, isDetail, cellText); len(details.Rows) > 0 {
			out.WriteString(details.markdown() + "\n")
		}
		for _, store := range t.Stores {
			fmt.Fprintf(&out, "- %s: %s\n", versioned(store), store.Settings)
		}
		out.WriteString("\n</details>\n")
	}
	return strings.ReplaceAll(out.String(), "\n\n\n", "\n\n")
}

func (g grid) markdown() string {
	w, configs := g.writer()
	w.SetColumnConfigs(configs)
	return w.RenderMarkdown() + "\n"
}

func versioned(s result.Store) string { return strings.TrimSpace(s.Name + " " + s.Version) }
