package main

import (
	"fmt"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

// withEstimate adds fields whose names cannot be taken for those of exact figures.
func withEstimate(line *jsonl.Line, extent drey.Extent) *jsonl.Line {
	return line.Number("estimated_keys", extent.Keys).Number("estimated_bytes", extent.Bytes)
}

// formatEstimate gives two fields, with units on a terminal and bare for a script.
func (c *console) formatEstimate(extent drey.Extent) string {
	if c.stdoutTerminal {
		return "about " + counted(extent.Keys, "key") + "\t" + formatSize(extent.Bytes)
	}
	return fmt.Sprintf("%d\t%d", extent.Keys, extent.Bytes)
}
