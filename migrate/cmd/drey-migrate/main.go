// Drey-migrate copies a bbolt or Bolt file, or a Badger v3 or v4 folder, into a new
// Drey store. Run "drey-migrate --help", or see docs/migrating.md.
//
// On damaged files those libraries panic, fault or exit, often on goroutines of
// their own. So the command runs as two processes: a worker reads the source and
// builds the store in a staging folder, and the first process, which outlives
// any of that, moves the store into place or removes it.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

func main() {
	if os.Getenv(workerVariable) != "" {
		os.Exit(serve())
	}
	cli.Exit(run(cli.WatchSignals(), os.Args[1:], process{
		stdout:    os.Stdout,
		stderr:    os.Stderr,
		terminal:  term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb",
		lookupEnv: os.LookupEnv,
	}))
}

// process is what a run sees of the process around it.
type process struct {
	stdout, stderr io.Writer
	terminal       bool // whether stderr can show a progress bar
	lookupEnv      func(name string) (string, bool)
}

// app is one run: its surroundings and its flags.
type app struct {
	process
	sourceKey, storeKey        cli.KeySource
	valueDir                   string
	memory                     cli.Size
	compression                cli.Compression
	noEncryption, skipOversize bool
}

func newApp(p process) *app {
	return &app{
		process:   p,
		sourceKey: cli.KeySource{Flag: "source-key-file", Variable: "DREY_SOURCE_KEY"},
		storeKey:  cli.KeySource{Flag: "key-file", Variable: "DREY_KEY"},
		memory:    128 << 20,
	}
}

// run carries out one command line and returns its exit code.
func run(ctx context.Context, args []string, p process) cli.ExitCode {
	a := newApp(p)
	cmd := a.command()
	cmd.SetArgs(args)
	if err := cmd.ExecuteContext(ctx); err != nil {
		return a.explain(err)
	}
	return cli.ExitOK
}

func (a *app) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drey-migrate SOURCE STORE",
		Short: "Copy a bbolt file or a Badger folder into a new Drey store",
		Long: `Copy a bbolt or Bolt file, or a Badger v3 or v4 folder, into a new Drey store, and
verify the copy. SOURCE is never changed. STORE must be new or an empty folder,
and stays as it was unless all went well.

` + exitCodeHelp,
		Example:       "  drey-migrate app.db app.drey\n  drey-migrate badger/ app.drey --source-key-file badger.key --key-file app.key",
		Version:       "(devel)",
		Args:          checkArguments,
		RunE:          func(cmd *cobra.Command, args []string) error { return a.migrate(cmd.Context(), args[0], args[1]) },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if built, ok := debug.ReadBuildInfo(); ok && built.Main.Version != "" {
		cmd.Version = built.Main.Version
	}
	cmd.CompletionOptions.DisableDefaultCmd = true // or no source could be called "completion"
	cmd.SetOut(a.stdout)
	cmd.SetErr(a.stderr)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return failf(cli.ExitUsage, "%v", err) })

	flags := cmd.Flags()
	flags.Var(&a.sourceKey, a.sourceKey.Flag, "file with Badger's encryption key; or set DREY_SOURCE_KEY_FILE or DREY_SOURCE_KEY")
	flags.Var(&a.storeKey, a.storeKey.Flag, "file with a key to encrypt STORE; or set DREY_KEY_FILE or DREY_KEY")
	flags.BoolVar(&a.noEncryption, "no-encryption", false, "allow an encrypted source to become a store without encryption")
	flags.StringVar(&a.valueDir, "value-dir", "", "Badger's ValueDir, if that is another `folder`")
	flags.BoolVar(&a.skipOversize, "skip-oversize", false, "leave out and list the keys with values over 1 GiB, instead of failing")
	flags.Var(&a.compression, "compression", "`level` of compression in STORE: none, fast or best")
	flags.Var(&a.memory, "memory", "ceiling on the memory of STORE, a `size` of at least 8MiB")
	return cmd
}

func checkArguments(cmd *cobra.Command, args []string) error {
	if len(args) != 2 || args[0] == "" || args[1] == "" {
		return failf(cli.ExitUsage, "give two paths: %s", cmd.Use)
	}
	return nil
}

func (a *app) migrate(ctx context.Context, from, to string) error {
	started := time.Now()
	j, err := a.plan(ctx, from)
	if err != nil {
		return err
	}
	place, err := findTarget(to, from, a.valueDir)
	if err != nil {
		return err
	}
	for _, folder := range place.leftovers() {
		a.tell("%s is another run's staging folder; delete it if that run is over", folder)
	}
	staged, err := place.stage()
	if err != nil {
		return err
	}
	j.Staging = staged.path()
	defer func() {
		if err := staged.remove(); err != nil {
			a.tell("delete %s yourself: %v", j.Staging, err)
		}
	}()
	done, err := a.supervise(ctx, j)
	if err == nil {
		err = staged.publish()
	}
	if err != nil {
		return fmt.Errorf("%w\nno store was made, and the source is unchanged", err)
	}
	done.print(a.stdout, to, time.Since(started))
	return nil
}

// plan checks the flags and loads the keys.
func (a *app) plan(ctx context.Context, from string) (job, error) {
	j := job{Source: from, ValueDir: a.valueDir, NoEncryption: a.noEncryption, SkipOversize: a.skipOversize}
	j.Compression, j.MemoryBytes = drey.Compression(a.compression), int64(a.memory)
	if j.MemoryBytes < 8<<20 {
		return j, failf(cli.ExitUsage, "--memory is %s bytes; want at least 8MiB", humanize.Comma(j.MemoryBytes))
	}
	err := a.loadKeys(ctx, &j)
	return j, err
}
