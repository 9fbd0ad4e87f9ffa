package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

func TestImportAndExportRoundTrip(t *testing.T) {
	sh := newShell(t)
	files := map[string]string{
		"empty": "", ".hidden": "h", "a b/c/d.txt": "\ufeffone\r\n", "a b.txt": "beside",
		"large": strings.Repeat(everyByte(), 8192), strings.Repeat("n", 255): "longest name",
	}
	folder, out := sh.folderOf(files), filepath.Join(t.TempDir(), "new", "out")
	sh.exits(cli.ExitOK, line("import", sh.store, folder), "imported 6 files (2.0 MiB)")
	sh.same(sh.rows(), files)
	sh.ok("import", sh.store, sh.folderOf(map[string]string{"inner": "i"}), "-b", "x/y")
	sh.exits(cli.ExitOK, line("export", sh.store, out), "exported 6 files", "buckets inside this one are left out")
	sh.same(sh.filesIn(out), files)

	out = t.TempDir()
	sh.prints(`{"keys":1,"bytes":1,"skipped":0}`+"\n", "export", sh.store, out, "-b", "x/y", "--json")
	sh.same(sh.filesIn(out), map[string]string{"inner": "i"})
}

func TestImportOfLinks(t *testing.T) {
	sh := newShell(t)
	folder, outside := sh.folderOf(map[string]string{"d/file": "f"}), sh.folderOf(map[string]string{"far": "x"})
	link := filepath.Join(t.TempDir(), "link")
	sh.symlink(folder, link)
	sh.symlink("file", filepath.Join(folder, "d", "alias"))
	sh.symlink("..", filepath.Join(folder, "d", "loop"))
	sh.symlink("nothing", filepath.Join(folder, "dangling"))
	sh.symlink(outside, filepath.Join(folder, "out"))
	sh.must(os.Mkdir(filepath.Join(folder, "void"), 0o777))

	sh.exits(cli.ExitOK, line("import", sh.store, link),
		"link is a symbolic link", `skipped "d/alias": a symbolic link`, `skipped "void": an empty folder`, "skipped 5")
	sh.same(sh.rows(), map[string]string{"d/file": "f"})

	sh.exits(cli.ExitFailure, line("import", sh.store, link, "-L"), `cannot import "dangling": a symbolic link to nothing`)
	sh.exits(cli.ExitOK, line("import", sh.store, link, "-L", "--skip-unreadable"), `skipped "d/loop": a link to a folder that holds it`)
	sh.same(sh.rows(), map[string]string{"d/file": "f", "d/alias": "f", "out/far": "x"})
}

func TestImportLeavesOutItsOwnStore(t *testing.T) {
	sh := newShell(t)
	files := map[string]string{"d/file": "f"}
	folder := sh.folderOf(files)
	sh.store = filepath.Join(folder, "d", "inside.drey")
	sh.exits(cli.ExitOK, line("import", sh.store, folder), "is left out")
	sh.exits(cli.ExitOK, line("import", sh.store, folder), `skipped "d/inside.drey": the store itself`)
	sh.exits(cli.ExitUsage, line("import", sh.store, sh.store), "is the store")
	sh.same(sh.rows(), files)
}

func TestImportOfNothingUseful(t *testing.T) {
	sh := newShell(t)
	folder := sh.folderOf(map[string]string{"file": "f"})
	sh.exits(cli.ExitFailure, line("import", sh.store, filepath.Join(folder, "missing")), "cannot read")
	sh.exits(cli.ExitFailure, line("import", sh.store, filepath.Join(folder, "file")), "line 1: this is not JSON")
	sh.absent(sh.store)
	sh.exits(cli.ExitOK, line("import", sh.store, t.TempDir()), "imported 0 files")
	sh.same(sh.rows(), nil)
}

func TestImportStoppedAtAnyPointStoresNothing(t *testing.T) {
	sh := newShell(t)
	old, files := map[string]string{"a": "old"}, map[string]string{"a": "new", "b": "2", "c/d": "3"}
	sh.seed(old)
	folder := sh.folderOf(files)
	for steps := 0; ; steps++ {
		sh.ctx = newCancelAfter(t.Context(), steps)
		r := sh.run("import", sh.store, folder)
		if r.code == cli.ExitOK && steps > len(files) {
			break
		}
		if r.code != cli.ExitInterrupted {
			t.Fatalf("stopped after %d steps: %+v", steps, r)
		}
		sh.same(sh.rows(), old)
	}
	sh.same(sh.rows(), files)
}
