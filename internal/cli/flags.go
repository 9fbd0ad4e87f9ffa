package cli

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dreydb/drey"
)

// Size is a flag such as 4096, 64KiB or 1.5GB.
type Size int64

// Type names the flag's argument in the help.
func (*Size) Type() string { return "size" }

// String is exact, so that Set gives the same size back.
func (s *Size) String() string {
	const mebibyte = 1 << 20
	if *s > 0 && *s%mebibyte == 0 {
		return strconv.FormatInt(int64(*s/mebibyte), 10) + "MiB"
	}
	return strconv.FormatInt(int64(*s), 10)
}

// Set parses the flag.
func (s *Size) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	// The parser drops commas, which would make 1,5GB ten times too large.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("want a size such as 4096, 64MiB or 1.5GB")
	}
	*s = Size(size)
	return nil
}

// Compression is a flag that names a drey.Compression.
type Compression drey.Compression

var compressionNames = []string{drey.NoCompression: "none", drey.FastCompression: "fast", drey.BestCompression: "best"}

// Type names the flag's argument in the help.
func (*Compression) Type() string { return "level" }

func (c *Compression) String() string { return compressionNames[*c] }

// Set parses the flag.
func (c *Compression) Set(name string) error {
	level := slices.Index(compressionNames, strings.ToLower(name))
	if level < 0 {
		return errors.New("want none, fast or best")
	}
	*c = Compression(level)
	return nil
}
