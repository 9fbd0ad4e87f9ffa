package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/bench/internal/experiment"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/runner"
)

func TestMain(m *testing.M) {
	runner.ServeChild()
	// Or the race detector would make each child sleep for a second as it exits.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// output is what a command prints. It calls onWrite, if set, with all of it so far.
type output struct {
	text    bytes.Buffer
	onWrite func(string)
}

func (o *output) Write(p []byte) (int, error) {
	if o.text.Write(p); o.onWrite != nil {
		o.onWrite(o.text.String())
	}
	return len(p), nil
}

func (o *output) execute(ctx context.Context, args ...string) error {
	cmd := newCommand(args)
	cmd.SetOut(o)
	cmd.SetErr(o)
	return cmd.ExecuteContext(ctx)
}

// runTiny returns the record of a run, having checked that it left no data.
func (o *output) runTiny(ctx context.Context, t *testing.T, args ...string) (*result.Run, error) {
	t.Helper()
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "run")
	runErr := o.execute(ctx, append(args, "--tiny", "--dir", dir, "--out", out)...)
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the run left %v behind (%v)", left, err)
	}
	run, err := result.Load(out + ".json")
	if err != nil {
		t.Fatalf("%v, after %v:\n%s", err, runErr, &o.text)
	}
	return run, runErr
}

func runTiny(t *testing.T, args ...string) (*result.Run, error) {
	t.Helper()
	return new(output).runTiny(t.Context(), t, args...)
}

func TestEveryRowOfEveryExperimentIsMeasured(t *testing.T) {
	sizes, _ := experiment.NewSizes(experiment.Tiny)
	for _, e := range experiment.All() {
		t.Run(e.Name, func(t *testing.T) {
			t.Parallel()
			stores := "drey,floor"
			if e.Name == "table" {
				stores = "drey,badger,pebble,pebble-tuned" // no other test has these adapters
			}
			run, err := runTiny(t, e.Name, "--stores", stores, "--skip", "limited")
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range e.Cases(sizes) {
				for _, store := range run.Experiments[0].Stores {
					for _, row := range (experiment.Case{Steps: c.StepsOf(store.Name)}).Rows() {
						cell := cellOf(run, c.Name+"/"+row, store.Name)
						excused := strings.HasPrefix(row, "limited") || runtime.GOOS != "linux" && cell.Failure == result.NotAvailable
						if !cell.Measured() && !excused {
							t.Errorf("%s/%s has no figure for %s: %s", c.Name, row, store.Name, cell.Failure)
						}
					}
				}
			}
		})
	}
}

func cellOf(run *result.Run, row, store string) result.Cell {
	lines := result.Tables(run)[0].Lines
	if i := slices.IndexFunc(lines, func(l result.Line) bool { return l.Name() == row }); i >= 0 {
		return lines[i].Cell(store)
	}
	return result.Cell{}
}

func TestWrongDataIsCaught(t *testing.T) {
	for store, rows := range map[string]string{
		"flips":   ".",
		"forgets": "put-synced|trickle|busy/command|five-txns-100kB|^large/|core/A-1$|queue|delete-small",
		"skips":   "random/fresh-seek100|real/.*/settled-seek100|busy/.*/(seek100|page50)|while-writing|core/E-1$",
	} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			run, err := runTiny(t, "--stores", store, "--run", rows, "--size", "ycsb.time=50ms")
			if err == nil || !strings.Contains(err.Error(), "wrong data") {
				t.Errorf("the run ended with %v", err)
			}
			if store == "flips" && len(run.Experiments) != len(experiment.All()) {
				t.Errorf("only %d experiments ran", len(run.Experiments))
			}
			for _, e := range run.Experiments {
				for _, trial := range e.Trials {
					want := result.WrongData
					if name := e.Name + "/" + trial.Case; name == "busy/follow" || name == "large/stream" {
						want = result.NotAvailable // These cases take no store but Drey itself.
					}
					if len(trial.Figures) > 0 || len(trial.Failures) == 0 || trial.Failures[0].Cause != want {
						t.Errorf("%s/%s: figures %v, failures %v", e.Name, trial.Case, trial.Figures, trial.Failures)
					}
				}
			}
		})
	}
}

func TestARivalThatFailsIsShownAndTheRunGoesOn(t *testing.T) {
	type failing struct {
		cause result.Cause
		limit string
	}
	stores := map[string]failing{
		"refuses": {result.Refused, "--time-limit=1m"}, "fails": {result.Failed, "--time-limit=1m"},
		"panics": {result.Crashed, "--time-limit=1m"}, "hangs": {result.TimeLimit, "--time-limit=2s"},
	}
	if runtime.GOOS == "linux" {
		stores["bloats"] = failing{result.MemoryLimit, "--memory-limit=300MiB"}
	}
	for store, f := range stores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			const row = "put-synced/64B"
			var out output
			run, err := out.runTiny(t.Context(), t, "--stores", "floor,"+store, "--run", row, "--rounds", "2", f.limit)
			if text, cause := out.text.String(), string(f.cause)+": "; !strings.Contains(text, cause) || strings.Contains(text, cause+cause) {
				t.Errorf("want the cause once in each message:\n%s", text)
			}
			if got := cellOf(run, row, store); err != nil || got.Failure != f.cause || got.Measured() {
				t.Errorf("got %+v and %v, want %s", got, err, f.cause)
			}
			if trials := len(run.Experiments[0].Trials); trials != 3 || len(cellOf(run, row, "floor").ByRound) != 2 {
				t.Errorf("%d trials, want one of the rival and two of the floor", trials)
			}
		})
	}
}

func TestALoadThatTakesTooLongIsShownAsABound(t *testing.T) {
	run, err := runTiny(t, "--stores", "bbolt", "--run", "scale/load/", "--size", "scale.keys=1M,scale.wait=1ms")
	if got := cellOf(run, "load/random-keys", "bbolt"); err != nil || !got.AtLeast || got.Median() != 1e6 {
		t.Errorf("got %+v and %v, want at least 1 ms", got, err)
	}
}

func TestRoundsThatShareAStoreAreEachMeasured(t *testing.T) {
	rows := []string{"random/load", "random/fresh-get", "random/settled-get", "two-readers/settled-get", "while-writing/seek100"}
	run, err := runTiny(t, "--run", strings.Join(rows, "|"), "--rounds", "2", "--stores", "drey,bbolt", "--once", "pebble")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		for store, want := range map[string]int{"drey": 2, "bbolt": 2, "pebble": 1} {
			if cell := cellOf(run, row, store); len(cell.ByRound) != want {
				t.Errorf("%s of %s: %+v, want %d rounds", row, store, cell, want)
			}
		}
	}
}

func TestAnInterruptedRunKeepsItsFiguresAndLeavesNoData(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o := &output{onWrite: func(text string) {
		if strings.Contains(text, "hangs, round 1") {
			go interrupt()
		}
	}}
	run, err := o.runTiny(ctx, t, "--stores", "drey,hangs", "--run", "put-synced/64B")
	if !errors.Is(err, context.Canceled) || run.Finished || !cellOf(run, "put-synced/64B", "drey").Measured() {
		t.Errorf("ended with %v, and kept %+v", err, run.Experiments[0].Trials)
	}
}

func TestReportRewritesTheDocs(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "run.json")
	run, err := runTiny(t, "point", "--run", "put-synced/64B$", "--stores", "drey,bbolt")
	if err := errors.Join(err, run.Save(saved)); err != nil {
		t.Fatal(err)
	}
	dir, printed := rewriteCopyOfDocs(t, saved)
	for file, want := range map[string]string{
		"docs/figures.md":    " . point --run 'put-synced/64B$' --stores drey,bbolt --tiny\n",
		"docs/benchmarks.md": "fewer than 3 rounds: 1.", "README.md": "fewer than 3 rounds: 1.",
		"report.md": "x bbolt |", "report.html": "Put 64 B and sync", "docs/summary.svg": "(bbolt)",
	} {
		if !strings.Contains(readText(t, dir, file), want) {
			t.Errorf("%s lacks %q", file, want)
		}
	}
	for _, want := range []string{"three rounds: point/put-synced/64B", "memory.svg is unchanged", "Its figures mean nothing"} {
		if !strings.Contains(printed, want) {
			t.Errorf("no %q in:\n%s", want, printed)
		}
	}
}

func TestBadInputIsExplainedBeforeAnythingRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"pont":                                `no experiment "pont"`,
		"list pont":                           `no experiment "pont"`,
		"--stores bolt":                       `no store "bolt"`,
		"--run (":                             "--run: error parsing",
		"--run nothing":                       "no row matches",
		"--size keys=1":                       `no size "keys"`,
		"--size point.keys=many":              "such as 1M",
		"--size point.keys=1":                 "at least 200",
		"--size point.puts=1G":                "too large",
		"--rounds -1":                         "negative",
		"--memory-limit lots":                 "such as 8GiB",
		"--dir missing":                       "--dir missing",
		"open --dir . --size open.keys=4000G": "open/sorted needs about",
		"compare a.json b.json":               "a.json",
	} {
		if err := new(output).execute(t.Context(), strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", args, err, want)
		}
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("they left %v behind", left)
	}
}
