package report

import (
	"slices"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/dreydb/drey/bench/internal/result"
)

// grid is a table as text.
type grid struct {
	Header []string
	Rows   [][]string
	Labels int // That many columns come first and are aligned left. Figures follow.
}

const leadHeader, floorHeader = "Drey's lead", "Drey ÷ floor"

// newGrid lays out the lines that keep picks, without the columns that stay empty.
func newGrid(t *result.Table, keep func(result.Line) bool, cell func(*result.Table, result.Line, result.Cell) string) grid {
	g := grid{Header: []string{"row", "metric"}, Labels: 2}
	for _, store := range t.Stores {
		g.Header = append(g.Header, store.Name)
	}
	g.Header = append(g.Header, leadHeader, floorHeader)
	for _, l := range t.Lines {
		if !keep(l) {
			continue
		}
		row := []string{l.Name(), l.Metric}
		for _, c := range l.Cells {
			row = append(row, cell(t, l, c))
		}
		g.Rows = append(g.Rows, append(row, leadText(l), floorText(l)))
	}
	var filled []int
	for column := g.Labels; column < len(g.Header); column++ {
		if slices.ContainsFunc(g.Rows, func(row []string) bool { return row[column] != "" }) {
			filled = append(filled, column)
		}
	}
	return g.pick(filled)
}

// pick returns the labels and those columns, without the rows that have nothing in them.
func (g grid) pick(columns []int) grid {
	from := func(row []string) []string {
		cells := slices.Clone(row[:g.Labels])
		for _, column := range columns {
			cells = append(cells, row[column])
		}
		return cells
	}
	picked := grid{Header: from(g.Header), Labels: g.Labels}
	for _, row := range g.Rows {
		if slices.ContainsFunc(columns, func(column int) bool { return row[column] != "" }) {
			picked.Rows = append(picked.Rows, from(row))
		}
	}
	return picked
}

// withoutRepeatedNames names each row on its first line only.
func (g grid) withoutRepeatedNames() grid {
	for i := len(g.Rows) - 1; i > 0; i-- {
		if g.Rows[i][0] == g.Rows[i-1][0] {
			g.Rows[i][0] = ""
		}
	}
	return g
}

// writer returns the grid ready to render, once it has been given the columns' settings.
func (g grid) writer() (table.Writer, []table.ColumnConfig) {
	w := table.NewWriter()
	w.SetStyle(table.StyleLight)
	w.Style().Format.Header = text.FormatDefault
	w.Style().Options = table.Options{SeparateHeader: true}
	w.AppendHeader(tableRow(g.Header))
	for _, row := range g.Rows {
		w.AppendRow(tableRow(row))
	}
	configs := make([]table.ColumnConfig, len(g.Header))
	for column := range configs {
		configs[column].Number = column + 1
		if column >= g.Labels {
			configs[column].Align, configs[column].AlignHeader = text.AlignRight, text.AlignRight
		}
	}
	return w, configs
}

func tableRow(cells []string) (row table.Row) {
	for _, cell := range cells {
		row = append(row, cell)
	}
	return row
}
