// Bench compares Drey with Badger, bbolt, Pebble and LMDB, on equal terms.
//
// See docs/benchmarks.md for its use and its method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/bench/internal/report"
	"github.com/dreydb/drey/bench/internal/runner"
)

func main() {
	runner.ServeChild()
	// Ctrl-C also ends the reader of a pipe, and a message to it must not stop the cleaning up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand(os.Args[1:]).ExecuteContext(ctx)
	stop()
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "bench: interrupted")
		os.Exit(130)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func newCommand(args []string) *cobra.Command {
	root := runCommand(args)
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", report.Width)))
	root.AddCommand(listCommand(), reportCommand(), compareCommand())
	return root
}
