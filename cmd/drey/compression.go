package main

import (
	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/compress"
)

// asLastWritten keeps the compression that a store has. A new store has none.
const asLastWritten = drey.Compression(compress.AsBeforeOption)

// compressionFlag is --compression. It tells "none" from a flag that was left out.
type compressionFlag struct {
	level cli.Compression
	given bool
}

func addCompressionFlag(cmd *cobra.Command, flag *compressionFlag) {
	cmd.Flags().Var(flag, "compression", "compress from now on: none, fast or best (default: as the store was last written)")
}

func (f *compressionFlag) Type() string { return f.level.Type() }

func (f *compressionFlag) String() string {
	if !f.given {
		return ""
	}
	return f.level.String()
}

func (f *compressionFlag) Set(name string) error {
	f.given = true
	return f.level.Set(name)
}
