package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

const exitCodeHelp = `Exit codes:
  0 success                   4 no such store    8 disk full
  1 any other failure         5 store in use     9 store of a newer format
  2 bad command line          6 store damaged   10 history is gone
  3 key or bucket not found   7 wrong key      130 interrupted
                                               141 output closed early`

type codedError struct {
	error
	code cli.ExitCode
}

func (e codedError) Unwrap() error { return e.error }

func withCode(code cli.ExitCode, err error) error { return codedError{err, code} }

func usagef(format string, args ...any) error {
	return withCode(cli.ExitUsage, fmt.Errorf(format, args...))
}

func codeOf(err error) cli.ExitCode {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	switch {
	case err == nil:
		return cli.ExitOK
	case errors.Is(err, drey.ErrCorrupt):
		return cli.ExitCorrupt
	case errors.Is(err, drey.ErrLocked):
		return cli.ExitLocked
	case errors.Is(err, drey.ErrWrongKey):
		return cli.ExitWrongKey
	case errors.Is(err, drey.ErrVersion):
		return cli.ExitVersion
	case errors.Is(err, drey.ErrNoSpace), errors.Is(err, syscall.ENOSPC):
		return cli.ExitNoSpace
	case errors.Is(err, drey.ErrNotFound), errors.Is(err, drey.ErrBucketNotFound):
		return cli.ExitNotFound
	case errors.Is(err, drey.ErrHistoryGone):
		return cli.ExitGone
	case errors.Is(err, context.Canceled):
		return cli.ExitInterrupted
	case isClosedPipe(err):
		return cli.ExitClosedPipe
	}
	return cli.ExitFailure
}

func isClosedPipe(err error) bool {
	if runtime.GOOS == "windows" {
		const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}

// explain tells the user why cmd failed, if it did, and returns the exit code.
func (c *console) explain(ctx context.Context, cmd *cobra.Command, err error) cli.ExitCode {
	code := codeOf(err)
	if code == cli.ExitOK || code == cli.ExitClosedPipe { // a reader such as head has seen enough
		return code
	}
	message := strings.TrimPrefix(strings.ReplaceAll(err.Error(), ": drey: ", ": "), "drey: ")
	if code == cli.ExitInterrupted {
		if c.stderrTerminal { // to leave the line that shows ^C, or half a row
			fmt.Fprintln(c.stderr)
		}
		message = strings.Replace(message, context.Canceled.Error(), "interrupted", 1)
		if caught, ok := errors.AsType[cli.Interruption](context.Cause(ctx)); ok {
			code = caught.Code()
		}
	}
	c.tell("%s", message)
	switch code {
	case cli.ExitUsage:
		c.tell("see '%s --help'", cmd.CommandPath())
	case cli.ExitWrongKey:
		c.tell("the key comes from --key-file, DREY_KEY_FILE or DREY_KEY")
	}
	return code
}
