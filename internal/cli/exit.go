// Package cli is what the commands must agree on: exit codes, limits, how they
// stop, and how a key, a size and a level of compression are given.
package cli

import (
	"os"
	"syscall"
	"time"
)

// ExitCode is what scripts test, so a number never changes its meaning.
type ExitCode int

// The codes that docs/command.md lists. To drey-migrate, the store in these is
// its source.
const (
	ExitOK       ExitCode = 0
	ExitFailure  ExitCode = 1
	ExitUsage    ExitCode = 2
	ExitNotFound ExitCode = 3
	ExitNoStore  ExitCode = 4
	ExitLocked   ExitCode = 5
	ExitCorrupt  ExitCode = 6
	ExitWrongKey ExitCode = 7
	ExitNoSpace  ExitCode = 8
	ExitVersion  ExitCode = 9
	ExitGone     ExitCode = 10

	ExitSignal      ExitCode = 128 // plus the signal's number, as in a shell
	ExitInterrupted          = ExitSignal + ExitCode(syscall.SIGINT)
	ExitClosedPipe           = ExitSignal + ExitCode(syscall.SIGPIPE)
)

// Exit ends the process. After Ctrl-C it dies of that signal where it can: a
// shell reports the same code either way, but only then leaves its own loop.
func Exit(code ExitCode) {
	if code == ExitInterrupted {
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
			time.Sleep(100 * time.Millisecond) // another thread may be the one to receive it
		}
	}
	os.Exit(int(code))
}
