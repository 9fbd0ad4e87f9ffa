//go:build unix

package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

// failingInput calls a function when the command reads it, and then fails.
type failingInput func()

func (f failingInput) Read([]byte) (int, error) {
	f()
	return 0, io.ErrClosedPipe
}

func TestAFailedCommandRemovesOnlyWhatItCreated(t *testing.T) {
	sh := newShell(t)
	for _, command := range []string{"import", "restore"} {
		parent, other := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "other")
		sh.ok("fill", other, "-n0")
		sh.store = filepath.Join(parent, "store")
		var moved error
		sh.stdin = failingInput(func() { moved = errors.Join(os.Rename(sh.store, sh.store+"-aside"), os.Rename(other, sh.store)) })
		sh.exits(cli.ExitFailure, line(command, sh.store, "-"))
		sh.must(moved)
		sh.ok("check", sh.store)

		parent = filepath.Join(t.TempDir(), "new")
		sh.store = filepath.Join(parent, "store")
		sh.stdin = failingInput(func() { moved = errors.Join(os.Rename(parent, parent+"-aside"), os.MkdirAll(sh.store, 0o700)) })
		sh.exits(cli.ExitFailure, line(command, sh.store, "-"))
		sh.must(moved)
		_, err := os.Stat(sh.store)
		sh.must(err)
	}
}
