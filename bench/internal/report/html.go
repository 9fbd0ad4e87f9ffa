package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"slices"

	"github.com/dreydb/drey/bench/internal/result"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle template.CSS
	//go:embed page/page.js
	pageScript template.JS
	//go:embed page/chartjs/chart.umd.min.js
	chartLibrary template.JS
	//go:embed page/chartjs/LICENSE.md
	chartLicence string
)

type page struct {
	Summary         grid
	Caption         string
	SummaryChart    template.URL
	Notes           []string
	Sections        []section
	Charts          []chart // a section refers to them by index
	Scales          map[result.Unit]scale
	Legend, Licence string
	Style           template.CSS
	Library, Script template.JS
}

type section struct {
	*result.Table
	First         bool // of its experiment
	Conditions    string
	Notes         []string
	Main, Details grid
	Groups        []group
}

// group is the charts of one case.
type group struct {
	Name   string
	Charts []int
}

// chart has either Bars or Curves.
type chart struct {
	Title    string      `json:"title"`
	Subtitle string      `json:"subtitle"`
	Unit     result.Unit `json:"unit"`
	Bars     []bar       `json:"bars,omitempty"`
	Floor    float64     `json:"floor,omitempty"`
	Curves   []curve     `json:"curves,omitempty"`
	Along    string      `json:"along,omitempty"`
	Ticks    []string    `json:"ticks,omitempty"` // names for x = 0, 1, 2 …
}

type bar struct {
	Store  string  `json:"store"`
	Text   string  `json:"text"`
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

type curve struct {
	Store  string       `json:"store"`
	Points [][2]float64 `json:"points"`
}

// HTML returns one page that needs no other file and no network.
func HTML(tables []*result.Table) ([]byte, error) {
	p := page{Scales: scales, Legend: legend, Licence: chartLicence, Style: pageStyle, Library: chartLibrary, Script: pageScript}
	if err := p.addSummary(tables); err != nil {
		return nil, err
	}
	for _, t := range tables {
		p.addSection(t)
	}
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, p)
	return out.Bytes(), err
}

func (p *page) addSummary(tables []*result.Table) error {
	s := summarize(tables)
	p.Summary, p.Caption, p.Notes = s.grid(), s.caption(), runNotes(tables)
	svg, err := s.chart()
	if errors.Is(err, ErrNothingToDraw) {
		return nil
	}
	p.SummaryChart = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
	return err
}

func (p *page) addSection(t *result.Table) {
	s := section{Table: t, Conditions: conditions(t), Notes: notes(t), Main: newGrid(t, isMain, cellText), Details: newGrid(t, isDetail, cellText)}
	s.First = len(p.Sections) == 0 || p.Sections[len(p.Sections)-1].Name != t.Name
	for i, l := range t.Lines {
		var charts []chart
		if isMain(l) && l.Metric != "" {
			charts = append(charts, barChart(t, l))
		}
		if endsRow := i+1 == len(t.Lines) || t.Lines[i+1].Name() != l.Name(); endsRow {
			charts = slices.Concat(charts, percentileChart(t, l), seriesCharts(t, l))
		}
		for _, c := range charts {
			if len(s.Groups) == 0 || s.Groups[len(s.Groups)-1].Name != l.Case {
				s.Groups = append(s.Groups, group{Name: l.Case})
			}
			last := &s.Groups[len(s.Groups)-1]
			last.Charts, p.Charts = append(last.Charts, len(p.Charts)), append(p.Charts, c)
		}
	}
	p.Sections = append(p.Sections, s)
}

func barChart(t *result.Table, l result.Line) chart {
	c := chart{Title: l.Row + ": " + l.Metric, Subtitle: "Less is better.", Unit: l.Unit}
	if l.Unit.MoreIsBetter() {
		c.Subtitle = "More is better."
	}
	if lead := leadText(l); lead != "" {
		c.Subtitle += "\nDrey's lead: " + lead + "."
	}
	for _, cell := range l.Cells {
		b := bar{Store: cell.Name, Text: cellText(t, l, cell)}
		if values := cell.Values(); cell.Measured() {
			b.Median, b.Min, b.Max = cell.Median(), values[0], values[len(values)-1]
		}
		if cell.Role == result.Floor {
			c.Floor = b.Median
		}
		if b.Text != "" {
			c.Bars = append(c.Bars, b)
		}
	}
	return c
}

// percentileChart returns one chart if the row has latencies, and otherwise none.
func percentileChart(t *result.Table, row result.Line) []chart {
	c := chart{
		Title: row.Row + ": latency", Subtitle: "Median of the rounds, on a logarithmic scale.",
		Unit: result.Nanoseconds, Ticks: []string{result.P50, result.P99, result.P999},
	}
	for _, store := range t.Stores {
		line := curve{Store: store.Name}
		for _, l := range t.Lines {
			x, cell := slices.Index(c.Ticks, l.Metric), l.Cell(store.Name)
			if x >= 0 && l.Name() == row.Name() && cell.Measured() {
				line.Points = append(line.Points, [2]float64{float64(x), cell.Median()})
			}
		}
		if len(line.Points) > 0 {
			c.Curves = append(c.Curves, line)
		}
	}
	if len(c.Curves) == 0 {
		return nil
	}
	return []chart{c}
}

func seriesCharts(t *result.Table, row result.Line) (charts []chart) {
	for _, trial := range t.Trials {
		for _, s := range trial.Series {
			if trial.Case != row.Case || s.Row != row.Row {
				continue
			}
			title := row.Row + ": " + s.Metric + " over time"
			i := slices.IndexFunc(charts, func(c chart) bool { return c.Title == title })
			if i < 0 {
				i, charts = len(charts), append(charts, chart{Title: title, Subtitle: "The first round.", Unit: s.Unit, Along: s.Along})
			}
			charts[i].Curves = append(charts[i].Curves, curve{trial.Store, s.Points})
		}
	}
	return charts
}
