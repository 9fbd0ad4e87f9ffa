package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/report"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [EXPERIMENT...]",
		Short: "Show the rows, stores and sizes of experiments",
		RunE: func(cmd *cobra.Command, names []string) error {
			var experiments []experiment.Experiment
			for _, name := range names {
				e, ok := experiment.Find(name)
				if !ok {
					return fmt.Errorf("there is no experiment %q", name)
				}
				experiments = append(experiments, e)
			}
			if len(names) == 0 {
				experiments = experiment.All()
			}
			sizes, err := experiment.NewSizes(experiment.Full)
			for _, e := range experiments {
				fmt.Fprint(cmd.OutOrStdout(), describe(e, sizes))
			}
			return err
		},
	}
}

func describe(e experiment.Experiment, sizes experiment.Sizes) string {
	var out strings.Builder
	item := func(name string, words []string) {
		out.WriteString(report.Wrap("    ", name+" "+strings.Join(words, " ")))
	}
	out.WriteString(report.Wrap("", e.Name+": "+e.Summary) + "\n")
	for _, c := range e.Cases(sizes) {
		item(e.Name+"/"+c.Name+"/", c.Rows())
	}
	stores := map[bool][]string{}
	for _, column := range e.Columns() {
		stores[column.Default] = append(stores[column.Default], column.Name)
	}
	out.WriteString("\n")
	item("stores:", stores[true])
	if len(stores[false]) > 0 {
		item("if asked:", stores[false])
	}
	var knobs [][]string
	for _, k := range experiment.Knobs {
		if strings.HasPrefix(k.Name, e.Name+".") {
			knobs = append(knobs, []string{k.Name, k.Preset(experiment.Small), k.Preset(experiment.Full), k.Help})
		}
	}
	fmt.Fprintf(&out, "\n%s\n", report.Columns([]string{"size", "default", "--full", ""}, knobs))
	return out.String()
}
