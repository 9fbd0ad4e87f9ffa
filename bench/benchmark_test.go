package main

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/result"
)

var (
	fullSizes = flag.Bool("full", false, "benchmark at the published sizes")
	sizeList  = flag.String("size", "", "set sizes, as name=value,...")
)

func BenchmarkPoint(b *testing.B) { benchmark(b, "point") }
func BenchmarkTable(b *testing.B) { benchmark(b, "table") }

// benchmark names its results case/store=name/row, for benchstat -col /store.
func benchmark(b *testing.B, name string) {
	preset := experiment.Small
	if *fullSizes {
		preset = experiment.Full
	}
	sizes, err := experiment.NewSizes(preset, strings.FieldsFunc(*sizeList, func(r rune) bool { return r == ',' })...)
	if err != nil {
		b.Fatal(err)
	}
	e, _ := experiment.Find(name)
	for _, c := range e.Cases(sizes) {
		b.Run(c.Name, func(b *testing.B) {
			for _, column := range e.Columns() {
				if column.Default && len(experiment.Case{Steps: c.StepsOf(column.Name)}.Rows()) > 0 {
					b.Run("store="+column.Name, func(b *testing.B) { benchmarkCase(b, c, column.Name) })
				}
			}
		})
	}
}

func benchmarkCase(b *testing.B, c experiment.Case, store string) {
	steps := c.StepsOf(store)
	for _, step := range steps {
		if len(steps[0].Rows) == 0 { // it sets up for the others
			run := step.Run
			step.Run = func(e *experiment.Env) error {
				if err := steps[0].Run(e); err != nil {
					return err
				}
				return run(e)
			}
		}
		var looped []string
		for _, row := range step.Rows {
			if slices.Contains(c.Looped, row) {
				looped = append(looped, row)
			} else {
				b.Run(row, func(b *testing.B) { benchmarkWhole(b, c, step, store, row) })
			}
		}
		if len(looped) == 0 {
			continue
		}
		// The step loads once, and hands each of its loops to the testing package.
		runStep(b, c, step, experiment.Env{Store: store, Wanted: looped, Sink: &figures{}, Loop: func(row string, op func() error) {
			b.Run(row, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := op(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}})
	}
}

// benchmarkWhole repeats a row that runs from an empty store to its Close, and
// reports the step's own figures, which leave out set-up and verification.
func benchmarkWhole(b *testing.B, c experiment.Case, step experiment.Step, store, row string) {
	var sink figures
	for b.Loop() {
		runStep(b, c, step, experiment.Env{Store: store, Wanted: []string{row}, Sink: &sink})
	}
	units := map[string]string{
		"time": "ns/op", "time/op": "ns/op", "time/row": "ns/op",
		"B/op": "B/op", "B/row": "B/op", "allocs/op": "allocs/op", "allocs/row": "allocs/op",
	}
	for _, f := range sink {
		if f.Unit.MoreIsBetter() {
			units[f.Metric] = strings.NewReplacer(" ÷ ", "/", " ", "-").Replace(f.Metric)
			if f.Unit == result.PerSecond {
				units[f.Metric] += "/s"
			}
		}
	}
	sums := map[string]float64{"ns/op": 0} // or the testing package would report the set-up's time
	for _, f := range sink {
		if unit, ok := units[f.Metric]; ok {
			sums[unit] += f.Value
		}
	}
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
	if _, ok := sums["B/op"]; ok {
		b.ReportAllocs()
	}
}

func runStep(b *testing.B, c experiment.Case, step experiment.Step, env experiment.Env) {
	env.Dir, env.Seed, env.Round = b.TempDir(), 1, 1
	defer os.RemoveAll(env.Dir)
	if c.Prepare != nil && env.Store != experiment.FloorName {
		if err := c.Prepare(&env); err != nil {
			b.Fatal(err)
		}
	}
	if err := step.Run(&env); experiment.CauseOf(err) == result.NotAvailable {
		b.Skip(err)
	} else if err != nil {
		b.Fatal(err)
	}
}

type figures []result.Figure

func (f *figures) Figure(figure result.Figure) { *f = append(*f, figure) }
func (*figures) Series(result.Series)          {}
func (*figures) Die()                          { panic("no benchmarked step is killed") }
