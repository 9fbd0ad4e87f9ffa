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
		expiring += min(p.totals.Keys, mostExpiring(&p.table.Meta))
	}
	return totals, expiring, nil
}

// mostExpiring returns at least how many rows of a table have an expiry.
func mostExpiring(m *table.Meta) int64 {
	const leastHeaderBytes = 3
	switch {
	case len(m.Expiries) == 0:
		return 0
	case m.DictionaryBytes > 0 || m.ValueBytes > 0:
		return m.Totals.Keys
	}
	// Every value is stored as it was put, so the expiries are among what RowBytes has more.
	return (m.RowBytes - m.Totals.Bytes - leastHeaderBytes*m.Totals.Rows()) / row.ExpiryBytes
}
