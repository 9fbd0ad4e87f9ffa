//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

type access struct {
	owner, group uint32
	mode         fs.FileMode
}

func (sh shell) accessOf(path string) access {
	sh.Helper()
	info, err := os.Stat(path)
	sh.must(err)
	stat := info.Sys().(*syscall.Stat_t)
	return access{stat.Uid, stat.Gid, info.Mode().Perm()}
}

func (sh shell) hasAccess(path string, want access) {
	sh.Helper()
	if got := sh.accessOf(path); got != want {
		sh.Errorf("%s has %v, want %v", path, got, want)
	}
}

// giveAway sets a mode and, if the tests run as root, another owner and group.
func (sh shell) giveAway(path string, mode fs.FileMode) access {
	sh.Helper()
	if os.Geteuid() == 0 {
		sh.must(os.Chown(path, 1234, 5678))
	}
	sh.must(os.Chmod(path, mode))
	return sh.accessOf(path)
}

func TestAReplacedFileKeepsItsOwnerAndMode(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"file": "new"})
	out := sh.folderOf(map[string]string{"file": "old"})
	file := filepath.Join(out, "file")
	for _, args := range [][]string{{"dump", sh.store, file}, {"export", sh.store, file}, {"export", sh.store, out}} {
		want := sh.giveAway(file, 0o660)
		sh.ok(append(args, "--overwrite")...)
		sh.hasAccess(file, want)
	}
}

func TestANewFileIsPrivate(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": "v"})
	for _, command := range []string{"dump", "export"} {
		file := filepath.Join(t.TempDir(), "new.jsonl")
		sh.ok(command, sh.store, file, "--overwrite")
		if mode := sh.accessOf(file).mode; mode != 0o600 {
			t.Errorf("%s made a file with mode %v", command, mode)
		}
	}
}

func TestANewStoreBelongsToTheOwnerOfItsFolder(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": "v"})
	for _, args := range [][]string{{"fill", "-n1"}, {"backup", sh.store}, {"salvage", sh.store}} {
		folder := t.TempDir()
		want := sh.giveAway(folder, 0o755)
		sh.ok(append(args, folder)...)
		sh.hasAccess(folder, want)
		for name := range sh.filesIn(folder) {
			sh.hasAccess(filepath.Join(folder, name), access{want.owner, want.group, 0o600})
		}
	}
}

func TestABackupOfLinksLeavesTheStoresOwner(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": "v"})
	folder, want := t.TempDir(), sh.accessOf(filepath.Join(sh.store, "drey.manifest"))
	sh.giveAway(folder, 0o755)
	sh.ok("backup", sh.store, folder, "--link")
	for name := range sh.filesIn(sh.store) {
		sh.hasAccess(filepath.Join(sh.store, name), want)
	}
}
