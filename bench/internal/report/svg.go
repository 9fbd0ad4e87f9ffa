package report

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-analyze/charts"

	"github.com/dreydb/drey/bench/internal/result"
)

// ErrNothingToDraw means that no run has the figures of a chart.
var ErrNothingToDraw = errors.New("no run has its figures")

// MemoryChart draws each store's peak memory, with its time, in the case of the
// memory experiment that has figures for the most stores.
func MemoryChart(tables []*result.Table) ([]byte, error) {
	var best *result.Table
	var place, most int
	for _, t := range tables {
		for i, l := range t.Lines {
			stores := len(slices.DeleteFunc(slices.Clone(l.Cells), func(c result.Cell) bool { return !c.Measured() }))
			if t.Name == "memory" && l.Metric == result.PeakMemory && i > 0 && stores > most {
				best, place, most = t, i, stores
			}
		}
	}
	if best == nil {
		return nil, ErrNothingToDraw
	}
	return drawMemory(best, best.Lines[place], best.Lines[place-1])
}

func drawMemory(t *result.Table, peak, elapsed result.Line) ([]byte, error) {
	var names []string
	var values []float64
	for _, c := range slices.Backward(peak.Cells) { // the library draws upwards
		if c.Role == result.Floor || !c.Measured() && c.Failure == "" {
			continue
		}
		value := 0.0
		if c.Measured() {
			value = c.Median()
		}
		names = append(names, fmt.Sprintf("%s (%s)", c.Name, figureText(elapsed, elapsed.Cell(c.Name))))
		values = append(values, value)
	}
	if len(values) == 0 {
		return nil, ErrNothingToDraw
	}
	chart := charts.NewBarChartOptionWithData([][]float64{values})
	chart.Horizontal = true
	_, written, _ := strings.Cut(t.Sizes[0], "=")
	batch := peak.Case[strings.LastIndex(peak.Case, "-")+1:]
	chart.Title.Text = fmt.Sprintf("Peak memory (and time) to write %s in batches of %s", written, batch)
	chart.Title.Offset = charts.OffsetCenter
	chart.CategoryAxis.LabelOffset.Left = -20
	chart.Padding.Left = 40
	chart.CategoryAxis.Labels, chart.CategoryAxis.LabelCount = names, len(names)
	// The bars carry their own figures, and the longest needs room for it.
	chart.ValueAxis = []charts.ValueAxisOption{{Show: new(false), Min: new(0.0), Max: new(max(slices.Max(values), 1) * 1.25)}}
	chart.SeriesList[0].Label = charts.SeriesLabel{
		Show: new(true), FontStyle: charts.FontStyle{FontSize: 11},
		ValueFormatter: func(size float64) string {
			if size == 0 {
				return ""
			}
			return quantity(size, result.Bytes)
		},
	}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 760, Height: 80 + 34*len(names)})
	if err := painter.BarChart(chart); err != nil {
		return nil, err
	}
	return svgOf(painter)
}

func svgOf(painter *charts.Painter) ([]byte, error) {
	// The layout is for Roboto. Where that is missing, a wider font would overlap the bars.
	svg, err := painter.Bytes()
	return bytes.ReplaceAll(svg, []byte("'Roboto Medium',"), []byte("Roboto,Arial,Helvetica,")), err
}
