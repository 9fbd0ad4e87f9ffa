package main

import "github.com/spf13/cobra"

// newRootCommand lists every command. Each is a type in a file of its own, which
// holds that command's flags and embeds the app.
func newRootCommand(a *app) *cobra.Command {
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

	addGroup(root, "Keys", newGetCommand(a), newPutCommand(a), newDeleteCommand(a), newScanCommand(a), newCountCommand(a), newBucketsCommand(a),
		newDeleteBucketCommand(a), newWatchCommand(a))
	addGroup(root, "Data in bulk", newImportCommand(a), newExportCommand(a), newFillCommand(a))
	addGroup(root, "Upkeep", newStatsCommand(a), newCheckCommand(a), newCompactCommand(a), newRekeyCommand(a), newHistoryCommand(a))
	addGroup(root, "Getting data back", newBackupCommand(a), newDumpCommand(a), newRestoreCommand(a), newSalvageCommand(a))
	root.AddCommand(newVersionCommand(a))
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
