package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dreydb/drey/bench/internal/experiment"
)

// Omissions says what a plan of parts leaves out, and how to get it.
func (p *Plan) Omissions() []string {
	if !p.partial {
		return nil
	}
	var counts []string
	for _, e := range experiment.All() {
		rows := 0
		for _, c := range e.Cases(p.sizes) {
			rows += len(c.Rows())
		}
		if left := rows - p.rowsIn(e.Name); left > 0 {
			counts = append(counts, fmt.Sprintf("%d of %d in %s", left, rows, e.Name))
		}
	}
	notes := []string{"The default run leaves out some slower rivals and settings, and rows that take too long at a size that means something: " +
		strings.Join(counts, ", ") + ". Name an experiment to get all of it, as in `go run -C bench . churn`. Add --full for the published sizes."}
	if len(BuildTags()) < len(buildTags) {
		notes = append(notes, "LMDB and SQLite are the best rivals in some lines, and run only with their build tags: `go run -C bench -tags "+strings.Join(buildTags, ",")+" .`")
	}
	return notes
}

func (p *Plan) rowsIn(name string) (rows int) {
	if i := slices.IndexFunc(p.experiments, func(e plannedExperiment) bool { return e.Name == name }); i >= 0 {
		for _, c := range p.experiments[i].cases {
			rows += len(c.wanted)
		}
	}
	return rows
}
