package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type versionCommand struct{ *app }

func newVersionCommand(a *app) *cobra.Command {
	c := &versionCommand{app: a}
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  argumentsInUse,
		RunE:  func(*cobra.Command, []string) error { return c.run() },
	}
}

func (c *versionCommand) run() error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if c.json {
		return c.beginJSON().Text("version", buildVersion()).Text("go", runtime.Version()).Text("platform", platform).End()
	}
	_, err := fmt.Fprintln(c.out, "drey", buildVersion(), runtime.Version(), platform)
	return err
}

// buildVersion returns the module version that the go command stamped.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
