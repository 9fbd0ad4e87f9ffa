// Drey reads, writes and looks after Drey stores from the command line.
// Run "drey help" for the commands, or see docs/command.md.
package main

import (
	"cmp"
	"context"
	"os"

	"golang.org/x/term"

	"github.com/dreydb/drey/internal/cli"
)

func main() {
	cli.Exit(run(cli.WatchSignals(), os.Args[1:], process{
		stdin:          os.Stdin,
		stdout:         os.Stdout,
		stderr:         os.Stderr,
		stdinTerminal:  term.IsTerminal(int(os.Stdin.Fd())),
		stdoutTerminal: term.IsTerminal(int(os.Stdout.Fd())),
		stderrTerminal: term.IsTerminal(int(os.Stderr.Fd())),
		lookupEnv:      os.LookupEnv,
	}))
}

// run carries out one command line and returns its exit code.
func run(ctx context.Context, args []string, p process) cli.ExitCode {
	a := newApp(ctx, p)
	root := newRootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.explain(ctx, cmd, cmp.Or(err, a.out.Flush()))
}
