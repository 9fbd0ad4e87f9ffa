package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/report"
	"github.com/dreydb/drey/bench/internal/result"
)

func reportCommand() *cobra.Command {
	var out, docs, readme string
	var details bool
	cmd := &cobra.Command{
		Use:   "report RUN.json|FOLDER...",
		Short: "Merge runs into one report",
		Long:  report.Wrap("", "Merge runs into one report. A folder stands for the .json files in it. A row that a later run repeats, at the same sizes and with the same stores, is shown once."),
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := expandFolders(paths)
			if err != nil {
				return err
			}
			runs, err := loadRuns(files)
			if err != nil {
				return err
			}
			slices.SortStableFunc(runs, func(a, b *result.Run) int { return a.Started.Compare(b.Started) })
			tables := inSuiteOrder(result.Tables(runs...))
			if len(tables) == 0 {
				return errors.New("those runs have no figures")
			}
			if err := publish(cmd, tables, out, details); err != nil {
				return err
			}
			return errors.Join(rewriteDocs(cmd, tables, docs), rewriteSummary(cmd, tables, readme))
		},
	}
	cmd.Flags().StringVar(&out, "out", filepath.Join("results", "report"), "write `NAME`.md and NAME.html")
	cmd.Flags().StringVar(&docs, "docs", "", "rewrite the summary in benchmarks.md, figures.md and the charts in this `folder`")
	cmd.Flags().StringVar(&readme, "readme", "", "rewrite the summary in this `file`")
	cmd.Flags().BoolVar(&details, "details", false, "print every metric")
	return cmd
}

func compareCommand() *cobra.Command {
	var details bool
	cmd := &cobra.Command{
		Use:   "compare BEFORE.json AFTER.json",
		Short: "Show what changed beyond noise",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			runs, err := loadRuns(paths)
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), report.Compare(runs[0], runs[1], details))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&details, "details", false, "compare every metric")
	return cmd
}

func inSuiteOrder(tables []*result.Table) []*result.Table {
	place := func(t *result.Table) int {
		return slices.IndexFunc(experiment.All(), func(e experiment.Experiment) bool { return e.Name == t.Name })
	}
	slices.SortStableFunc(tables, func(a, b *result.Table) int { return place(a) - place(b) })
	return tables
}

// expandFolders does what a shell's wildcard cannot, since go run -C changes folder.
func expandFolders(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".json" {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	return files, nil
}

func loadRuns(paths []string) (runs []*result.Run, err error) {
	for _, path := range paths {
		run, err := result.Load(path)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// publish prints the tables, and writes them as out.md and out.html.
func publish(cmd *cobra.Command, tables []*result.Table, out string, details bool) error {
	fmt.Fprint(cmd.OutOrStdout(), report.Terminal(tables, details))
	page, err := report.HTML(tables)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(out), 0o755)); err != nil {
		return err
	}
	return errors.Join(save(cmd, out+".md", []byte(report.Markdown(tables))), save(cmd, out+".html", page))
}

// rewriteDocs does nothing if dir is empty.
func rewriteDocs(cmd *cobra.Command, tables []*result.Table, dir string) error {
	if dir == "" {
		return nil
	}
	if err := rewriteSummary(cmd, tables, filepath.Join(dir, "benchmarks.md")); err != nil {
		return err
	}
	if thin := report.ThinLeads(tables); len(thin) > 0 {
		cmd.PrintErr(report.Wrap("", "These rows have a lead of fewer than three rounds: "+strings.Join(thin, ", ")))
	}
	return errors.Join(
		save(cmd, filepath.Join(dir, "figures.md"), []byte(report.Figures(tables))),
		redraw(cmd, tables, filepath.Join(dir, "summary.svg"), report.SummaryChart),
		redraw(cmd, tables, filepath.Join(dir, "memory.svg"), report.MemoryChart),
	)
}

// rewriteSummary does nothing if path is empty.
func rewriteSummary(cmd *cobra.Command, tables []*result.Table, path string) error {
	if path == "" {
		return nil
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page, err := report.Splice(string(old), tables)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return save(cmd, path, []byte(page))
}

func redraw(cmd *cobra.Command, tables []*result.Table, path string, draw func([]*result.Table) ([]byte, error)) error {
	chart, err := draw(tables)
	if errors.Is(err, report.ErrNothingToDraw) {
		cmd.PrintErrln(filepath.Base(path), "is unchanged:", err)
		return nil
	} else if err != nil {
		return err
	}
	return save(cmd, path, chart)
}

// save gives the full path, since go run -C has changed the folder under the user.
func save(cmd *cobra.Command, path string, content []byte) error {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.WriteFile(path, content, 0o644)
	}
	if err == nil {
		cmd.PrintErrln("wrote", path)
	}
	return err
}
