package enginetest

import "github.com/dreydb/drey/internal/engine"

// The sizes of a store with [SmallValues].
const (
	// WholeBytes stands for 1 GiB, the largest value that passes as a slice.
	WholeBytes = 4096
	// PieceBytes stands for the 64 KiB that are verified together. A page of an index
	// then has two entries.
	PieceBytes = 256
)

// SmallValues makes a value of a few kilobytes do what takes one of gigabytes.
func SmallValues(c *engine.Config) { c.Files.WholeBytes, c.Files.PieceBytes = WholeBytes, PieceBytes }
