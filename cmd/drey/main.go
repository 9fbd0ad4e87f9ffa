// Drey reads, writes and looks after Drey stores from the command line.
// Run "drey help" for the commands, or see docs/command.md.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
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

// process is what a run sees of the process around it.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	lookupEnv      func(name string) (string, bool)

	stdinTerminal, stdoutTerminal, stderrTerminal bool
}

// app is one run: its surroundings, and the flags that commands share.
type app struct {
	process
	out *bufio.Writer // standard output; keeps its first error, so one check covers a whole record

	hex, json   bool
	bucket      bucketPath
	memory      cli.Size
	compression cli.Compression
	key         cli.KeySource
}

// run carries out one command line and returns its exit code.
func run(ctx context.Context, args []string, p process) cli.ExitCode {
	a := &app{
		process: p,
		out:     bufio.NewWriterSize(interruptibleWriter{ctx, p.stdout}, outputChunkBytes),
		key:     cli.KeySource{Flag: "key-file", Variable: "DREY_KEY"},
	}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	return a.explain(ctx, cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "drey",
		Short: "Read, write and look after Drey stores",
		Long: `Read, write and look after Drey stores. A STORE is a folder.

Data goes to standard output: exact when piped, escaped on a terminal.
Messages and progress go to standard error.

` + exitCodeHelp,
		Version:                    buildVersion(),
		Args:                       cobra.ArbitraryArgs,
		RunE:                       refuseUnknownCommand,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetOut(a.out)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("drey {{.Version}}\n")
	root.SetFlagErrorFunc(refuseFlag)

	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON, one object to a line")
	flags.Var(&a.memory, "memory", "ceiling on the store's memory, at least 8MiB (default 128MiB)")
	flags.Var(&a.key, a.key.Flag, "file with the encryption key; or set DREY_KEY_FILE, or DREY_KEY to the key in hex")

	addGroup(root, "Keys", a.getCommand(), a.putCommand(), a.deleteCommand(), a.scanCommand(), a.bucketsCommand())
	addGroup(root, "Data in bulk", a.importCommand(), a.exportCommand(), a.fillCommand())
	addGroup(root, "Upkeep", a.statsCommand(), a.checkCommand(), a.compactCommand(), a.rekeyCommand())
	addGroup(root, "Getting data back", a.backupCommand(), a.dumpCommand(), a.restoreCommand(), a.salvageCommand())
	root.AddCommand(a.versionCommand())
	codeBuiltInUsageErrors(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// codeBuiltInUsageErrors makes cobra's own commands fail like the others.
func codeBuiltInUsageErrors(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if topic, _, _ := root.Find(args); topic == root && len(args) > 0 {
					return refuseUnknownCommand(root, args)
				}
				return nil
			}
		case "completion":
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, refuseUnknownCommand
		}
	}
}

func refuseFlag(_ *cobra.Command, err error) error {
	if strings.HasPrefix(err.Error(), "unknown shorthand") {
		return usagef("%w; put -- before a key or value that begins with a dash", err)
	}
	return withCode(cli.ExitUsage, err)
}

func refuseUnknownCommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return parent.Help()
	}
	if similar := parent.SuggestionsFor(args[0]); len(similar) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return usagef("unknown command %q", args[0])
}

// argumentsInUse checks the arguments against the command's Use line, where
// [NAME] is optional and NAME... repeats.
func argumentsInUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	for i, name := range names {
		switch {
		case strings.HasPrefix(name, "["):
		case i >= len(args):
			return usagef("%s is missing: drey %s", strings.TrimSuffix(name, "..."), cmd.Use)
		case args[i] == "":
			return usagef("%s is empty", strings.TrimSuffix(name, "..."))
		}
	}
	if len(args) > len(names) && !strings.HasSuffix(cmd.Use, "...") {
		return usagef("too many arguments: drey %s", cmd.Use)
	}
	return nil
}

// tell prints one line on standard error. Names from a disk or a store end up
// in messages, so it escapes them wherever they go.
func (a *app) tell(format string, args ...any) {
	line := bufio.NewWriter(a.stderr)
	_, _ = line.WriteString("drey: ")
	escape.Message.Write(line, fmt.Appendf(nil, format, args...))
	_ = line.WriteByte('\n')
	line.Flush()
}
