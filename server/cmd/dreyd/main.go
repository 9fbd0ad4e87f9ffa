// Dreyd serves a Drey store over gRPC, alone or as one member of a cluster.
// Run "dreyd --help" for the flags, or see docs/server.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "dreyd:", err)
	if errors.As(err, new(runError)) {
		os.Exit(1)
	}
	os.Exit(2)
}

// runError is a failure that is not the command line's fault.
type runError struct{ error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return runError{err}
}

func rootCommand() *cobra.Command {
	var f flags
	root := &cobra.Command{
		Use:   "dreyd --dir DIR [--listen HOST:PORT] [--node NAME --peers NAME=HOST:PORT,...]",
		Short: "Serve a Drey store over gRPC, alone or as one member of a cluster",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := f.check(cmd.Context(), cmd.Flags())
			if err != nil {
				return err
			}
			return failed(serve(cmd.Context(), settings))
		},
		SilenceUsage:          true,
		SilenceErrors:         true,
		DisableFlagsInUseLine: true,
		CompletionOptions:     cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	f.declare(root.Flags())
	root.AddCommand(memberCommand(), historyCommand())
	return root
}
