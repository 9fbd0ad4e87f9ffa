package tree

import (
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// AtMost adds up the rows of every run in a span, and says how many of those keys may have
// an expiry. It leaves out tables of version 1, and most rows that range deletes hide, but no
// other row. It reads only the ends of the span and of those range deletes.
func (t *Tree) AtMost(span row.Span) (totals table.Totals, expiring int64, err error) {
	var rows Merged
	rows.Reset(span)
	rows.AddRuns(t.Runs, table.Lazy)
	c, err := takeCensus(&rows)
	if err != nil {
		return table.Totals{}, 0, err
	}
	for i := range c.parts {
		p := &c.parts[i]
		if p.table.Old {
			continue
		}
		totals = totals.Plus(p.totals, 1)
		if len(p.table.Expiries) > 0 {
			expiring += p.totals.Keys
		}
	}
	return totals, expiring, nil
}
