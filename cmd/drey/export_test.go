package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

func TestExportRefusesKeysThatAreNotPlainPaths(t *testing.T) {
	sh := newShell(t)
	parent := t.TempDir()
	out := filepath.Join(parent, "out")
	rows := map[string]string{"a/b": "good", "file": "good"}
	var messages []string
	for key, reason := range map[string]string{
		"../escaped":                      `it has ".."`,
		"a/../../escaped":                 `it has ".."`,
		"a/./b":                           `it has "."`,
		".":                               `it has "."`,
		"a//b":                            "it has a doubled or final slash",
		"a/b/":                            "it has a doubled or final slash",
		"nul\x00":                         "it has a NUL",
		"file/below":                      `"file" is a key too`,
		"file/far/below":                  `"file" is a key too`,
		strings.Repeat("n", 256):          "it has a part longer than 255",
		filepath.Join(parent, "absolute"): "",
	} {
		rows[key] = "bad"
		messages = append(messages, escape.Quote(key)+": "+reason)
	}
	sh.seed(rows)
	sh.exits(cli.ExitFailure, line("export", sh.store, out), append(messages, "11 keys cannot be written")...)
	sh.absent(out)
	sh.exits(cli.ExitOK, line("export", sh.store, out, "--skip-invalid", "--overwrite"), append(messages, "skipped 11")...)
	sh.same(sh.filesIn(parent), map[string]string{"out/a/b": "good", "out/file": "good"})
}

func TestPathRulesOfOtherSystems(t *testing.T) {
	for _, key := range []string{`..\x`, `a\b`, `C:x`, "a:stream", "dot.", "space /x", "what?", "line\n", "\xff"} {
		if checkPath(key, "windows") == nil {
			t.Errorf("%q passes on Windows", key)
		}
		if err := checkPath(key, "linux"); err != nil {
			t.Errorf("%q on Linux: %v", key, err)
		}
	}
	long := strings.Repeat("語", 200)
	if checkPath(long, "darwin") != nil || checkPath(long, "linux") == nil {
		t.Error("a name's length counts characters on macOS, and bytes on Linux")
	}
}

func TestExportOverExistingFiles(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"a": "new", "b": "new"})
	before := map[string]string{"b": "mine", "other": "mine"}
	out := sh.folderOf(before)
	sh.exits(cli.ExitFailure, line("export", sh.store, out), `"b": the file exists`, "--overwrite or --skip-existing")
	sh.same(sh.filesIn(out), before)
	sh.exits(cli.ExitOK, line("export", sh.store, out, "--skip-existing"), "kept 1 existing file")
	sh.same(sh.filesIn(out), map[string]string{"a": "new", "b": "mine", "other": "mine"})
	sh.exits(cli.ExitOK, line("export", sh.store, out, "--overwrite"), "replaced 2 existing files")
	sh.same(sh.filesIn(out), map[string]string{"a": "new", "b": "new", "other": "mine"})
}

func TestExportFollowsNoLink(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"away/x": "bad", "alias/x": "bad", "link": "bad", "folder": "bad", "plain/x": "bad", "real/x": "good", "hard": "good"})
	outside := sh.folderOf(map[string]string{"x": "mine"})
	out := sh.folderOf(map[string]string{"real/y": "mine", "folder/y": "mine", "plain": "mine"})
	sh.symlink(outside, filepath.Join(out, "away"))
	sh.symlink("real", filepath.Join(out, "alias"))
	sh.symlink(filepath.Join(outside, "x"), filepath.Join(out, "link"))
	sh.must(os.Link(filepath.Join(outside, "x"), filepath.Join(out, "hard")))
	sh.exits(cli.ExitOK, line("export", sh.store, out, "--overwrite", "--skip-invalid"),
		`"away" is a symbolic link`, `"alias" is a symbolic link`, `"link": a symbolic link is in its place`,
		`"folder": a folder is in its place`, `"plain" is a file, not a folder`)
	sh.same(sh.filesIn(outside), map[string]string{"x": "mine"})
	sh.same(sh.filesIn(out), map[string]string{"real/x": "good", "hard": "good", "real/y": "mine", "folder/y": "mine", "plain": "mine"})
}

func TestExportNeverWritesInTheStore(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"test.drey/drey.manifest": "bad"})
	before := sh.filesIn(sh.store)
	sh.exits(cli.ExitFailure, line("export", sh.store, filepath.Dir(sh.store), "--overwrite"), "is the store itself")
	sh.exits(cli.ExitUsage, line("export", sh.store, filepath.Join(sh.store, "new", "out")), "lies inside it")
	sh.same(sh.filesIn(sh.store), before)
}

// This is how two keys look to a file system that ignores case.
func TestOneFileIsNeverWrittenTwice(t *testing.T) {
	sh := newShell(t)
	out := sh.folderOf(map[string]string{"old": "mine"})
	root, err := os.OpenRoot(out)
	sh.must(err)
	defer root.Close()
	old, err := root.Lstat("old")
	sh.must(err)
	files := fileWriter{root: root, temporary: "temporary"}
	defer files.leaveFolder()
	for name, planned := range map[string]os.FileInfo{"old": old, "new": nil} {
		sh.must(files.write(sh.ctx, name, content.Bytes([]byte("first")), planned))
		if files.write(sh.ctx, name, content.Bytes([]byte("second")), planned) == nil {
			t.Errorf("%s was written twice", name)
		}
	}
	sh.same(sh.filesIn(out), map[string]string{"old": "first", "new": "first"})
}

func TestExportStoppedAtAnyPointLeavesWholeFiles(t *testing.T) {
	sh := newShell(t)
	rows := map[string]string{"a": "1", "b/c": "2", "d": "3"}
	sh.seed(rows)
	for steps := 0; ; steps++ {
		out := t.TempDir()
		sh.ctx = newCancelAfter(t.Context(), steps)
		r := sh.run("export", sh.store, out)
		if r.code == cli.ExitOK && steps > len(rows) {
			return
		}
		if r.code != cli.ExitInterrupted {
			t.Fatalf("stopped after %d steps: %+v", steps, r)
		}
		sh.ctx = t.Context()
		sh.ok("export", sh.store, out, "--skip-existing")
		sh.same(sh.filesIn(out), rows)
	}
}
