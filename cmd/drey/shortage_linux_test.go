package main

import (
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

// limitDescriptors lets the whole process open only files with numbers below limit,
// until restore is called or the test ends. The test must not be parallel.
func limitDescriptors(t *testing.T, limit uint64) (restore func()) {
	t.Helper()
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	set := func(to syscall.Rlimit) {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &to); err != nil {
			t.Fatal(err)
		}
	}
	restore = func() { set(usual) }
	t.Cleanup(restore)
	set(syscall.Rlimit{Cur: limit, Max: usual.Max})
	return restore
}

// leaveDescriptors limits the process to spare more files than it has open.
func leaveDescriptors(t *testing.T, spare uint8) (restore func()) {
	t.Helper()
	probe, err := os.Open(os.DevNull) // It gets the lowest number that is free.
	if err != nil {
		t.Fatal(err)
	}
	limit := uint64(probe.Fd()) + uint64(spare)
	probe.Close()
	return limitDescriptors(t, limit)
}

// runWithFewestFiles lets the command open ever more files, until it succeeds.
func (sh shell) runWithFewestFiles(args ...string) {
	sh.Helper()
	for spare := range uint8(64) {
		restore := leaveDescriptors(sh.T, spare)
		r := sh.run(args...)
		if restore(); r.code == cli.ExitOK {
			return
		}
	}
	sh.Fatalf("drey %q never succeeds", args)
}

// newLoneShell is for a test that must have the process to itself.
func newLoneShell(t *testing.T) shell {
	return shell{T: t, ctx: t.Context(), store: filepath.Join(t.TempDir(), "test.drey")}
}

func TestAShortageMakesNoKeyInvalid(t *testing.T) {
	sh, want := newLoneShell(t), map[string]string{"a/b/c/d/e/f/g": "1"}
	sh.seed(want)
	folder := sh.folderOf(map[string]string{"a/b/c/d/e/f/g": "old"})
	sh.runWithFewestFiles("export", sh.store, folder, "--skip-invalid", "--overwrite")
	if got := sh.filesIn(folder); !maps.Equal(got, want) {
		t.Errorf("exported %v", got)
	}
}

func TestAShortageMakesNoFileUnreadable(t *testing.T) {
	sh, want := newLoneShell(t), map[string]string{"a": "1"}
	folder := sh.folderOf(want)
	var l listing
	l.skipUnreadable, l.folder = true, folder
	restore := leaveDescriptors(t, 0)
	err := l.add(t.Context(), "a", nil)
	if restore(); err == nil {
		t.Errorf("the listing has %v, and skips %d", l.keys, l.skipped)
	}

	sh.seed(map[string]string{"a": "old"})
	sh.runWithFewestFiles("import", sh.store, folder, "--skip-unreadable")
	if got := sh.rows(); !maps.Equal(got, want) {
		t.Errorf("imported %v", got)
	}
}
