package report

import (
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
)

// Width is the most columns that a line takes in a terminal.
const Width = 100

// cellPadding is the space on both sides of a cell together.
const cellPadding = 2

// Wrap returns a paragraph as lines that fit. Those after the first start with indent.
func Wrap(indent, paragraph string) string {
	lines := strings.Split(text.WrapSoft(paragraph, Width-len(indent)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n"+indent) + "\n"
}

// Columns returns rows of text, aligned under a header.
func Columns(header []string, rows [][]string) string { return grid{header, rows, len(header)}.text() }

// bands deals the columns of figures out to grids that fit, each with the labels.
func (g grid) bands() (bands []grid) {
	widths := g.widths(text.LongestLineLen)
	room := Width - span(widths[:g.Labels])
	var columns []int
	used := 0
	for column := g.Labels; column < len(g.Header); column++ {
		if len(columns) > 0 && used+widths[column]+cellPadding > room {
			bands = append(bands, g.pick(columns))
			columns, used = nil, 0
		}
		columns = append(columns, column)
		used += widths[column] + cellPadding
	}
	return append(bands, g.pick(columns))
}

// text wraps the cells of a grid that is too wide.
func (g grid) text() string {
	w, configs := g.writer()
	for column, width := range g.fittedWidths() {
		configs[column].WidthMax, configs[column].WidthMaxEnforcer = width, wrapCell
	}
	w.SetColumnConfigs(configs)
	w.SuppressTrailingSpaces()
	return w.Render() + "\n"
}

// wrapCell keeps the breaks that a cell has.
func wrapCell(cell string, width int) string {
	lines := strings.Split(cell, "\n")
	for i, line := range lines {
		lines[i] = text.WrapSoft(line, width)
	}
	return strings.Join(lines, "\n")
}

// fittedWidths narrows the columns that can break between words, and then, if it must, the widest.
func (g grid) fittedWidths() []int {
	widths, words := g.widths(text.LongestLineLen), g.widths(longestWord)
	for span(widths) > Width {
		slack := slices.Clone(widths)
		for column := range slack {
			slack[column] -= words[column]
		}
		if slices.Max(slack) <= 0 {
			slack = widths
		}
		widths[slices.Index(slack, slices.Max(slack))]--
	}
	return widths
}

// widths returns the greatest measure of a cell in each column.
func (g grid) widths(measure func(cell string) int) []int {
	widths := make([]int, len(g.Header))
	for _, row := range append([][]string{g.Header}, g.Rows...) {
		for column, cell := range row {
			widths[column] = max(widths[column], measure(cell))
		}
	}
	return widths
}

func longestWord(cell string) int { return text.LongestLineLen(strings.ReplaceAll(cell, " ", "\n")) }

func span(widths []int) (total int) {
	for _, width := range widths {
		total += width + cellPadding
	}
	return total
}
