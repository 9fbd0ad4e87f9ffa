package main

import (
	"path/filepath"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

func TestDeleteTakesAPrefix(t *testing.T) {
	sh := newShell(t)
	rows := map[string]string{"user": "", "user/1": "", "user/2": "", "user0": "", "\xff": "", "\xff\xff": ""}
	sh.seed(rows)
	sh.ok("put", sh.store, "user/3", "kept", "-b", "user/inner")
	sh.exits(cli.ExitUsage, line("delete", sh.store), "KEY is missing")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "-b", "user"), "delete-bucket")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "user", ""), "KEY has 0 bytes")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "--prefix", ""), "would match every key")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "-x", "--prefix", " "), "--prefix")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "-x", "--prefix", "user"), "not hex")
	sh.exits(cli.ExitUsage, line("delete", sh.store, "--prefix", "user/", "user0"), "not both")
	sh.exits(cli.ExitNotFound, line("delete", sh.store, "--prefix", "user/", "-b", "nope"), "not found")
	sh.same(sh.rows(), rows)

	sh.ok("delete", sh.store, "--prefix", "user/")
	sh.ok("delete", sh.store, "-x", "-p", "ff")
	sh.ok("delete", sh.store, "-p", "nothing")
	sh.same(sh.rows(), map[string]string{"user": "", "user0": ""})
	sh.prints("1\n", "count", sh.store, "-b", "user/inner")
	sh.ok("delete", sh.store, "-p", "u", "-b", "user/inner")
	sh.prints("0\n", "count", sh.store, "-b", "user/inner")
}

func TestDeleteBucket(t *testing.T) {
	sh := newShell(t)
	sh.exits(cli.ExitNoStore, line("delete-bucket", sh.store, "a"))
	for _, path := range []string{"a/b/c", `a/b\x2fc`, "d"} {
		sh.ok("put", sh.store, "k", "v", "-b", path)
	}
	sh.exits(cli.ExitUsage, line("delete-bucket", sh.store, ""), "BUCKET is empty")
	sh.exits(cli.ExitUsage, line("delete-bucket", sh.store, "a/"), "BUCKET is no path")
	sh.exits(cli.ExitNotFound, line("delete-bucket", sh.store, "a/nope"), "bucket a/nope not found")
	sh.ok("delete-bucket", sh.store, "a/b")
	sh.ok("delete-bucket", sh.store, "d")
	sh.prints("a\na/b\\x2fc\n", "buckets", sh.store, "-r")
}

func TestExportTakesAPrefix(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"../bad": "0", "user": "0", "user/1": "1", "user/a/2": "2", "user0": "0"})
	sh.ok("put", sh.store, "user/3", "3", "-b", "inner")
	lines := `{"key":"user/1","value":"1"}` + "\n" + `{"key":"user/a/2","value":"2"}` + "\n"
	sh.prints(lines, "export", sh.store, "-", "--prefix", "user/")
	sh.prints(lines, "export", sh.store, "-", "-x", "-p", "757365722f")
	sh.prints(`{"key":"user/3","value":"3"}`+"\n", "export", sh.store, "-", "-p", "user/", "-b", "inner")
	sh.exits(cli.ExitUsage, line("export", sh.store, "-", "--prefix", ""), "would match every key")

	// Only the keys that are exported can be in each other's way.
	out := filepath.Join(t.TempDir(), "out")
	sh.exits(cli.ExitFailure, line("export", sh.store, out, "--prefix", "user"), `"user" is a key too`)
	sh.ok("export", sh.store, out, "--prefix", "user/")
	sh.same(sh.filesIn(out), map[string]string{"user/1": "1", "user/a/2": "2"})
}
