package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/go-analyze/charts"

	"github.com/dreydb/drey/bench/internal/result"
)

// The layout of the summary's chart, in pixels. A bar grows from the axis by
// one step for each doubling, and ends in a point if it would pass the last step.
const (
	summaryWidth = 880
	summaryTop   = 58
	lineHeight   = 26
	barHeight    = 16
	axisX        = 500
	stepWidth    = 56
	mostSteps    = 3
	tickHeight   = 5
	pointWidth   = 10
)

// Blue and orange stay apart for those who cannot tell red from green.
var (
	winColour  = charts.ColorFromHex("#1f6fc5")
	lossColour = charts.ColorFromHex("#d9640d")
	inkColour  = charts.ColorFromHex("#1f2328")
)

// SummaryChart draws the summary's leads, with wins and losses on one scale.
func SummaryChart(tables []*result.Table) ([]byte, error) { return summarize(tables).chart() }

func (s summary) chart() ([]byte, error) {
	s = slices.DeleteFunc(slices.Clone(s), func(f finding) bool { return !f.hasLead() })
	if len(s) == 0 {
		return nil, ErrNothingToDraw
	}
	bottom := summaryTop + lineHeight*len(s)
	p := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: summaryWidth, Height: bottom + 12})
	p.FilledRect(0, 0, summaryWidth, bottom+12, charts.ColorWhite, charts.ColorWhite, 0)
	drawScale(p)
	for i, f := range s {
		f.draw(p, summaryTop+lineHeight*i+lineHeight/2)
	}
	drawRule(p, axisX, bottom)
	return svgOf(p)
}

func drawScale(p *charts.Painter) {
	drawText(p, "Drey against the best rival", 16, 24, inkColour)
	drawText(p, "← worse", axisX-76, 24, lossColour)
	drawText(p, "better →", axisX+16, 24, winColour)
	for step := -mostSteps; step <= mostSteps; step++ {
		x := axisX + step*stepWidth
		drawText(p, fmt.Sprintf("%dx", 1<<max(step, -step)), x-7, summaryTop-16, inkColour)
		drawRule(p, x, summaryTop)
	}
}

// draw puts every text to the right of something, so no font can make it overlap a bar.
func (f finding) draw(p *charts.Painter, middle int) {
	steps, colour, direction := math.Log2(f.lead.Value), winColour, 1
	if steps < 0 {
		steps, colour, direction = -steps, lossColour, -1
	}
	end := axisX + direction*int(math.Round(min(steps, mostSteps)*stepWidth))
	tip := end
	if steps > mostSteps {
		tip += direction * pointWidth
	}
	top, bottom := middle-barHeight/2, middle+barHeight/2
	p.FillArea([]charts.Point{{X: axisX, Y: top}, {X: end, Y: top}, {X: tip, Y: middle}, {X: end, Y: bottom}, {X: axisX, Y: bottom}}, colour)
	drawText(p, f.label, 16, middle, inkColour)
	drawText(p, f.verdict()+" ("+f.rival()+")", max(tip, axisX)+7, middle, colour)
}

func drawRule(p *charts.Painter, x, bottom int) {
	p.LineStroke([]charts.Point{{X: x, Y: summaryTop - tickHeight}, {X: x, Y: bottom}}, inkColour, 1)
}

func drawText(p *charts.Painter, text string, left, middle int, colour charts.Color) {
	p.Text(text, left, middle+5, 0, charts.FontStyle{Font: charts.GetDefaultFont(), FontSize: 11, FontColor: colour})
}
