package main

import (
	"bufio"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

// process is what a run sees of the process around it.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	lookupEnv      func(name string) (string, bool)

	stdinTerminal, stdoutTerminal, stderrTerminal bool
}

// console is how a command talks to the user. Data goes to out, and all else to
// standard error.
type console struct {
	process
	out  *bufio.Writer // It keeps its first error, so one check covers a whole record.
	json bool
}

// tell prints one line on standard error. Names from a disk or a store end up
// in messages, so it escapes them wherever they go.
func (c *console) tell(format string, args ...any) {
	line := bufio.NewWriter(c.stderr)
	_, _ = line.WriteString("drey: ")
	escape.Message.Write(line, fmt.Appendf(nil, format, args...))
	_ = line.WriteByte('\n')
	line.Flush()
}

// beginJSON starts a line that holds no keys or values. For those, see codec.
func (c *console) beginJSON() *jsonl.Line { return jsonl.Begin(c.out, false) }

// tally counts what a bulk command did.
type tally struct{ keys, bytes, skipped int64 }

// printTally reports finished work, as in "imported 3 files (12 KiB)".
func (c *console) printTally(verb, noun string, t tally) error {
	if c.json {
		return c.beginJSON().Number("keys", t.keys).Number("bytes", t.bytes).Number("skipped", t.skipped).End()
	}
	message := fmt.Sprintf("%s %s (%s)", verb, counted(t.keys, noun), formatSize(t.bytes))
	if t.skipped > 0 {
		message += ", skipped " + humanize.Comma(t.skipped)
	}
	c.tell("%s", message)
	return nil
}

// printOK reports success that has no figures.
func (c *console) printOK(message string) error {
	if c.json {
		return c.beginJSON().Literal("ok", "true").End()
	}
	c.tell("%s", message)
	return nil
}
