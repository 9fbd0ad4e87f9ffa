package tree

import (
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// OpenWindow is table.Iterator.OpenWindow, for rows that come next going forward, with nothing
// from another source between or over them.
func (m *Merged) OpenWindow(w *table.Window, end []byte, prefix int) {
	if !m.onStreak() {
		return
	}
	limit := m.limit()
	if end != nil && (limit == nil || row.Less(end, limit)) {
		limit = end
	}
	m.order[0].run.table.OpenWindow(w, limit, prefix)
}

// CloseWindow moves to the last row that w gave, of which there must be one, and returns it.
func (m *Merged) CloseWindow(w *table.Window) *row.Row {
	top := m.order[0]
	top.row, top.streams = top.run.table.CloseWindow(w), true
	return top.row
}
