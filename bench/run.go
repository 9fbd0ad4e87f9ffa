package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/report"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/runner"
	"github.com/dreydb/drey/bench/internal/system"
)

type runFlags struct {
	full, tiny, details       bool
	sizes, stores, also, once []string
	rows, skip                string
	rounds                    int
	seed                      uint64
	dir, out, profiles        string
	timeLimit                 time.Duration
	memoryLimit               string
}

func runCommand(args []string) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "bench [EXPERIMENT...]",
		Short: "Compare Drey with Badger, bbolt, Pebble and LMDB",
		Long: report.Wrap("", "Compare Drey with Badger, bbolt, Pebble and, if built with -tags lmdb, LMDB; and its records with bolthold and, with -tags sqlite, SQLite. "+
			"With no arguments, run the main rows, which takes about ten minutes."),
		Example: `  go run -C bench . point --full
  go run -C bench . point --run 'random/settled' --stores drey,bbolt --size point.keys=1M
  go run -C bench . large --full --size large.keys=50k --dir /mnt/ssd`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, experiments []string) error {
			return f.run(cmd, experiments, commandLine(args))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.full, "full", false, "use the published sizes")
	flags.BoolVar(&f.tiny, "tiny", false, "use sizes that only show that everything runs")
	flags.StringSliceVar(&f.sizes, "size", nil, "set sizes, as `name=value,...`")
	flags.StringVar(&f.rows, "run", "", "measure only the rows whose experiment/case/row matches this `regexp`")
	flags.StringVar(&f.skip, "skip", "", "leave out the rows that match this `regexp`")
	flags.StringSliceVar(&f.stores, "stores", nil, "measure these `stores` in place of each experiment's own")
	flags.StringSliceVar(&f.also, "also", nil, "measure these `stores` as well")
	flags.StringSliceVar(&f.once, "once", nil, "measure these slow `stores` as well, in the first round only")
	flags.IntVar(&f.rounds, "rounds", 0, "rounds to take the median of (default 3; 5 with --full, 1 with --tiny)")
	flags.Uint64Var(&f.seed, "seed", 1, "seed of all data")
	flags.StringVar(&f.dir, "dir", os.TempDir(), "`folder` on the disk to test")
	flags.StringVar(&f.out, "out", "", "write `NAME`.json, NAME.md and NAME.html (default results/DATE-TIME)")
	flags.BoolVar(&f.details, "details", false, "print every metric")
	flags.DurationVar(&f.timeLimit, "time-limit", 0, "stop a child that runs longer (default 10m; 1h with --full or --size)")
	flags.StringVar(&f.memoryLimit, "memory-limit", "", "stop a child with more anonymous memory than this `size` (default 3/4 of RAM)")
	flags.StringVar(&f.profiles, "cpuprofile", "", "write each child's CPU profile to this `folder`")
	cmd.MarkFlagsMutuallyExclusive("full", "tiny")
	return cmd
}

// commandLine returns the command that repeats a run, less the flags that only name local paths.
func commandLine(args []string) string {
	plain := regexp.MustCompile(`^[\w./,=-]+$`)
	words := []string{"go run -C bench ."}
	if tags := runner.BuildTags(); len(tags) > 0 {
		words[0] = "go run -C bench -tags " + strings.Join(tags, ",") + " ."
	}
	for i := 0; i < len(args); i++ {
		switch name, _, joined := strings.Cut(args[i], "="); {
		case name == "--dir" || name == "--out":
			if !joined {
				i++
			}
		case plain.MatchString(args[i]):
			words = append(words, args[i])
		default:
			words = append(words, "'"+strings.ReplaceAll(args[i], "'", `'\''`)+"'")
		}
	}
	return strings.Join(words, " ")
}

func (f *runFlags) preset() (preset experiment.Preset, rounds int) {
	switch {
	case f.full:
		return experiment.Full, 5
	case f.tiny:
		return experiment.Tiny, 1
	}
	return experiment.Small, 3
}

func optionalRegexp(flag, pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return compiled, nil
}

func (f *runFlags) plan(experiments []string) (*runner.Plan, error) {
	preset, _ := f.preset()
	sizes, sizesErr := experiment.NewSizes(preset, f.sizes...)
	rows, rowsErr := optionalRegexp("--run", f.rows)
	skip, skipErr := optionalRegexp("--skip", f.skip)
	if err := errors.Join(sizesErr, rowsErr, skipErr); err != nil {
		return nil, err
	}
	if f.rounds < 0 || f.timeLimit < 0 {
		return nil, errors.New("--rounds and --time-limit cannot be negative")
	}
	selection := runner.Selection{
		Experiments: experiments, Stores: f.stores, Also: f.also, Once: f.once, Rows: rows, Skip: skip, Sizes: sizes,
		Brief: preset == experiment.Small && f.rounds == 0,
	}
	if preset == experiment.Small && len(experiments) == 0 && rows == nil {
		selection.Parts = experiment.DefaultRun
	}
	return runner.NewPlan(selection)
}

func (f *runFlags) limits(machine system.Machine) (runner.Limits, error) {
	limits := runner.Limits{Time: cmp.Or(f.timeLimit, 10*time.Minute), Memory: machine.Memory / 4 * 3}
	if f.full || len(f.sizes) > 0 {
		limits.Time = cmp.Or(f.timeLimit, time.Hour)
	}
	if f.memoryLimit != "" {
		bytes, err := humanize.ParseBytes(f.memoryLimit)
		if err != nil {
			return limits, fmt.Errorf("--memory-limit takes a size such as 8GiB, not %q", f.memoryLimit)
		}
		limits.Memory = int64(bytes)
	}
	return limits, nil
}

func checkDisk(dir string, plan *runner.Plan) error {
	free, err := system.FreeDisk(dir)
	if err != nil {
		return fmt.Errorf("--dir %s: %w", dir, err)
	}
	if need, name := plan.Disk(); need > free {
		return fmt.Errorf("%s needs about %s, and %s has %s free; choose another --dir, a smaller --size or fewer --stores",
			name, humanize.Bytes(uint64(need)), dir, humanize.Bytes(uint64(free)))
	}
	return nil
}

func (f *runFlags) run(cmd *cobra.Command, experiments []string, command string) error {
	plan, err := f.plan(experiments)
	if err != nil {
		return err
	}
	_, rounds := f.preset()
	run := &result.Run{
		Format: result.Format, Command: command, Started: time.Now().UTC().Truncate(time.Second),
		Seed: f.seed, Rounds: cmp.Or(f.rounds, rounds), Machine: system.Describe(f.dir), Notes: plan.Omissions(),
	}
	if f.tiny {
		run.Notes = append(run.Notes, "The sizes of --tiny only show that everything runs. Its figures mean nothing.")
	}
	limits, err := f.limits(run.Machine)
	if err := errors.Join(err, checkDisk(f.dir, plan)); err != nil {
		return err
	}
	if run.Machine.FileSystem == "tmpfs" {
		cmd.PrintErr(report.Wrap("", f.dir+" is in memory, where a sync costs nothing; --dir chooses a disk"))
	}
	out := strings.TrimSuffix(cmp.Or(f.out, filepath.Join("results", run.Started.Format("20060102-150405"))), ".json")
	if err := errors.Join(os.MkdirAll(filepath.Dir(out), 0o755), os.MkdirAll(cmp.Or(f.profiles, "."), 0o755)); err != nil {
		return err
	}
	display := newProgress(cmd.ErrOrStderr())
	r := runner.Runner{Dir: f.dir, Profiles: f.profiles, Limits: limits, Starting: display.starting, Recorded: func(t result.Trial) error {
		display.recorded(t)
		return run.Save(out + ".json")
	}}
	err = r.Run(cmd.Context(), plan, run)
	display.clear()
	tables := result.Tables(run)
	if len(tables) == 0 {
		return err
	}
	return errors.Join(err, run.Save(out+".json"), publish(cmd, tables, out, f.details), verdict(run))
}

// verdict fails a run in which any store returned wrong data, or Drey broke. A
// rival's other failures are results like any other.
func verdict(run *result.Run) error {
	for _, e := range run.Experiments {
		for _, t := range e.Trials {
			isRival := slices.ContainsFunc(e.Stores, func(s result.Store) bool { return s.Name == t.Store && s.Role == result.Rival })
			for _, f := range t.Failures {
				if f.Cause == result.WrongData || !isRival && (f.Cause == result.Crashed || f.Cause == result.Failed) {
					return fmt.Errorf("%s in %s/%s: %s", t.Store, e.Name, t.Case, f.Message)
				}
			}
		}
	}
	return nil
}
