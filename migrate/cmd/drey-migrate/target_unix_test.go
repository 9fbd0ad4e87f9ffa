//go:build unix

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/manifest"
)

type access struct {
	owner, group uint32
	mode         fs.FileMode
}

func accessOf(t *testing.T, path string) access {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return access{stat.Uid, stat.Gid, info.Mode().Perm()}
}

func TestAStoreBelongsToTheOwnerOfItsFolder(t *testing.T) {
	home := t.TempDir()
	if os.Geteuid() == 0 {
		must(t, os.Chown(home, 1234, 5678))
	}
	want := accessOf(t, home)
	want.mode = 0o600
	runCommand(t, nil, writeBolt(t, fewKeys, bbolt.Options{}), home).want(t, cli.ExitOK)
	wantSame(t, readStore(t, home, nil), fewKeys)
	for path := range fingerprint(t, home) {
		if got := accessOf(t, path); path != home && got != want {
			t.Errorf("%s has %v, want %v", path, got, want)
		}
	}
}

func TestStagingIsRemovedFromAFolderThatHasMoved(t *testing.T) {
	// The worker waits to read this folder's key registry, and then finds it damaged.
	from, home := t.TempDir(), t.TempDir()
	registry := filepath.Join(from, "KEYREGISTRY")
	must(t, os.WriteFile(filepath.Join(from, "MANIFEST"), []byte(badgerMagic+"\x00\x00\x00\x08"), 0o600))
	must(t, unix.Mkfifo(registry, 0o600))
	moved := make(chan error, 1)
	go func() {
		pipe, err := os.OpenFile(registry, os.O_WRONLY, 0)
		moved <- errors.Join(err, os.Rename(home, home+"-aside"), os.Mkdir(home, 0o700), pipe.Close())
	}()
	runCommand(t, nil, from, filepath.Join(home, "new")).want(t, cli.ExitCorrupt)
	must(t, <-moved)
	wantEntries(t, home)
	wantEntries(t, home+"-aside")
}

func TestNothingIsPublishedOnceTheTargetHasMoved(t *testing.T) {
	for _, name := range []string{".", "new"} {
		home := t.TempDir()
		staged := stageFiles(t, filepath.Join(home, name), manifest.Name)
		// A worker that opens the store only now makes the staging folder again.
		must(t, errors.Join(os.Rename(home, home+"-aside"), os.MkdirAll(staged.path(), 0o700)))
		if err := staged.publish(); err == nil || !strings.Contains(err.Error(), "was moved") {
			t.Errorf("publishing gave %v", err)
		}
		must(t, staged.remove())
		wantEntries(t, home)
		wantEntries(t, home+"-aside")
	}
}
