//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

const asCommand = "DREY_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// child prepares the command as a process of its own.
func (sh shell) child(args ...string) (*exec.Cmd, *bytes.Buffer) {
	self, err := os.Executable()
	sh.must(err)
	cmd := exec.CommandContext(sh.ctx, self, args...)
	cmd.Env = []string{asCommand + "=1", "GOCOVERDIR=" + sh.TempDir()} // or under -cover it warns
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	return cmd, &stderr
}

// shellCode waits for cmd and returns what a shell would report.
func shellCode(cmd *exec.Cmd) cli.ExitCode {
	_ = cmd.Wait() // the status says the same
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return cli.ExitSignal + cli.ExitCode(status.Signal())
	}
	return cli.ExitCode(cmd.ProcessState.ExitCode())
}

func TestSignalWhileWaitingForInput(t *testing.T) {
	sh := newShell(t)
	for signal, want := range map[syscall.Signal]cli.ExitCode{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		cmd, stderr := sh.child("put", sh.store, "k")
		stdin, err := cmd.StdinPipe()
		sh.must(err)
		sh.must(cmd.Start())
		_, err = stdin.Write(make([]byte, 2<<20)) // more than a pipe holds, so the child is reading
		sh.must(err)
		sh.must(cmd.Process.Signal(signal))
		if code := shellCode(cmd); code != want || !strings.Contains(stderr.String(), "interrupted; nothing was stored") {
			t.Errorf("%v: exit code %d, %q", signal, code, stderr)
		}
		sh.absent(sh.store)
	}
}

func TestReaderThatLeavesOrStalls(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": strings.Repeat("v", 2<<20)})
	for want, message := range map[cli.ExitCode]string{141: "", 130: "drey: interrupted\n"} {
		cmd, stderr := sh.child("scan", sh.store)
		stdout, err := cmd.StdoutPipe()
		sh.must(err)
		sh.must(cmd.Start())
		_, err = io.ReadFull(stdout, make([]byte, 1))
		sh.must(err)
		if want == cli.ExitClosedPipe {
			sh.must(stdout.Close())
		} else {
			sh.must(cmd.Process.Signal(os.Interrupt))
		}
		if code := shellCode(cmd); code != want || stderr.String() != message {
			t.Errorf("exit code %d, %q; want %d, %q", code, stderr, want, message)
		}
	}
}

func TestImportOfSpecialFiles(t *testing.T) {
	sh := newShell(t)
	folder := sh.folderOf(map[string]string{"good": "g"})
	sh.must(syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o666))
	sh.exits(cli.ExitOK, line("import", sh.store, folder), `skipped "pipe": a named pipe`)
	sh.same(sh.rows(), map[string]string{"good": "g"})
}

func TestImportOfUnreadableFiles(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	sh := newShell(t)
	folder := sh.folderOf(map[string]string{"good": "g", "secret": "s"})
	sh.must(os.Chmod(filepath.Join(folder, "secret"), 0))
	sh.must(os.Mkdir(filepath.Join(folder, "closed"), 0))
	sh.exits(cli.ExitFailure, line("import", sh.store, folder), `"secret": permission denied`, `"closed": permission denied`)
	sh.absent(sh.store)
	sh.ok("import", sh.store, folder, "--skip-unreadable")
	sh.same(sh.rows(), map[string]string{"good": "g"})
}

func TestOddNamesRoundTrip(t *testing.T) {
	sh := newShell(t)
	if os.Mkdir(filepath.Join(t.TempDir(), "\xe9"), 0o777) != nil {
		t.Skip("names must be UTF-8 here")
	}
	files := map[string]string{"caf\xe9/\xff": "1", `..\up`: "2", "line\n\x1b": "3"}
	sh.exits(cli.ExitOK, line("import", sh.store, sh.folderOf(files)), `"caf\xe9/\xff" is not UTF-8`)
	out := t.TempDir()
	sh.ok("export", sh.store, out)
	sh.same(sh.filesIn(out), files)
}

func TestOverwriteKeepsPermissions(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"file": "new"})
	out := sh.folderOf(map[string]string{"file": "old"})
	sh.must(os.Chmod(filepath.Join(out, "file"), 0o770))
	sh.ok("export", sh.store, out, "--overwrite")
	info, err := os.Stat(filepath.Join(out, "file"))
	sh.must(err)
	if info.Mode() != 0o770 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
