package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/internal/cli"
)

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
