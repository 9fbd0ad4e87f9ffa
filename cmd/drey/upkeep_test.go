package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

func TestBadCommandLinesCreateNoStore(t *testing.T) {
	sh := newShell(t)
	for text, message := range map[string]string{
		"gte S k":                        "did you mean get",
		"help nothing":                   "unknown command",
		"put S":                          "KEY is missing",
		"put S k v w":                    "too many arguments",
		"put S k v --nope":               "unknown flag",
		"put S k -12":                    "put -- before",
		"put S 0g v --hex":               "KEY is not hex",
		"put S 00 123 --hex":             "odd number",
		"put S 0x 00 --hex":              "KEY has 0 bytes",
		"put S k v --ttl 0s":             "above zero",
		"put S k v --ttl 60":             "such as 90s",
		"put S k v --ttl 999999d":        "292 years",
		"put S k v --memory 1MiB":        "the least is 8MiB",
		"put S k v --memory 1,5GB":       "want a size",
		"put S k v --compression zip":    "none, fast or best",
		"put S k v --bucket a//b":        "1 to 65,535",
		`put S k v --bucket a\q`:         "write a backslash",
		"put S k v --key-file=":          "empty",
		"scan S --limit -1":              "negative",
		"scan S --start b --end a":       "lower bound",
		"count S --start b --end a":      "lower bound",
		"count S --prefix 0g --hex":      "--prefix is not hex",
		"fill S --count 17 --key-size 1": "only 16 keys",
		"fill S --value-size 2GiB":       "1 GiB",
		"rekey S":                        "needs the present key",

		"export S x --overwrite --skip-existing": "exclude each other",
	} {
		args := strings.Fields(text)
		if args[1] == "S" {
			args[1] = sh.store
		}
		if r := sh.exits(cli.ExitUsage, args, message); r.stdout != "" {
			t.Errorf("drey %s printed %q", text, r.stdout)
		}
	}
	sh.exits(cli.ExitUsage, line("put", "", "k", "v"), "STORE is empty")
	sh.exits(cli.ExitUsage, line("put", sh.store, strings.Repeat("k", cli.MaxKeyBytes+1), "v"), "65,535")
	sh.absent(sh.store)
}

func TestOnlyAddingDataCreatesAStore(t *testing.T) {
	sh := newShell(t)
	sh.env = map[string]string{"DREY_KEY": hexKey, "DREY_NEW_KEY": otherHexKey}
	empty, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	for _, dir := range []string{sh.store, empty, sh.folderOf(map[string]string{"notes": "mine"})} {
		for _, args := range [][]string{
			{"get", dir, "k"}, {"scan", dir}, {"count", dir}, {"buckets", dir}, {"stats", dir}, {"check", dir},
			{"export", dir, out}, {"delete", dir, "k"}, {"compact", dir}, {"rekey", dir},
		} {
			sh.exits(cli.ExitNoStore, args, "no store at "+escape.Message.String(dir))
		}
	}
	sh.absent(sh.store)
	sh.absent(out)
	sh.same(sh.filesIn(empty), nil)
}

func TestReadingChangesNoFileAndSharesTheStore(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": "v"})
	before := sh.filesIn(sh.store)
	sh.must(store{dir: sh.store}.read(func(*drey.DB) error {
		sh.ok("get", sh.store, "k")
		sh.ok("export", sh.store, t.TempDir())
		for _, command := range []string{"scan", "count", "buckets", "stats", "check"} {
			sh.ok(command, sh.store)
		}
		sh.same(sh.filesIn(sh.store), before)
		sh.ok("put", sh.store, "k", "w")
		return nil
	}))
}

func TestDamageIsNeverPrintedAsData(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k": strings.Repeat("v", 2<<20)})
	sh.prints(`{"ok":true}`+"\n", "check", sh.store, "--json")
	for name, content := range sh.filesIn(sh.store) {
		damaged := strings.Replace(content, "vvvvvvvv", "vvvvwvvv", 1)
		sh.must(os.WriteFile(filepath.Join(sh.store, name), []byte(damaged), 0o666))
	}
	out := t.TempDir()
	for _, args := range [][]string{{"get", sh.store, "k"}, {"scan", sh.store}, {"export", sh.store, out}} {
		if r := sh.exits(cli.ExitCorrupt, args); r.stdout != "" {
			t.Errorf("drey %s printed %.20q", args[0], r.stdout)
		}
	}
	sh.same(sh.filesIn(out), nil)
	if r := sh.exits(cli.ExitCorrupt, line("check", sh.store, "--json"), "other files may be damaged too"); !strings.HasPrefix(r.stdout, `{"ok":false,"error":`) {
		t.Errorf("check printed %q", r.stdout)
	}
}

func TestCheckSaysWhatToDoAboutADamagedBackup(t *testing.T) {
	sh, backup := newShell(t), filepath.Join(t.TempDir(), "backup")
	sh.seed(map[string]string{"k": strings.Repeat("v", 2<<20)})
	sh.ok("backup", sh.store, backup)
	for name, content := range sh.filesIn(backup) {
		sh.must(os.WriteFile(filepath.Join(backup, name), []byte(strings.Replace(content, "vvvvvvvv", "vvvvwvvv", 1)), 0o666))
	}
	sh.exits(cli.ExitCorrupt, line("check", backup), "back up into a new folder")
}

func (sh shell) diskBytes(args ...string) int64 {
	sh.Helper()
	var numbers map[string]int64
	sh.must(json.Unmarshal([]byte(sh.ok(append(args, "--json")...).stdout), &numbers))
	return numbers["disk_bytes"]
}

func TestCompressionStatsAndCompact(t *testing.T) {
	sh := newShell(t)
	const size = 4 << 20
	for _, level := range []string{"fast", "best", "none"} {
		dir := sh.store + level
		sh.stdin = strings.NewReader(strings.Repeat("text", size/4))
		sh.ok("put", dir, "k", "--compression", level, "--memory", "8MiB")
		if got := sh.diskBytes("stats", dir); (got < size) != (level != "none") {
			t.Errorf("with compression %s the store takes %d bytes", level, got)
		}
	}
	sh.ok("delete", sh.store+"none", "k")
	if got := sh.diskBytes("compact", sh.store+"none"); got <= 0 || got >= size {
		t.Errorf("after compact the store takes %d bytes", got)
	}
	if table := sh.ok("stats", sh.store+"none").stdout; !strings.Contains(table, "garbage bytes") {
		t.Errorf("stats printed %q", table)
	}
}

func TestHelpAndVersion(t *testing.T) {
	sh := newShell(t)
	for want, args := range map[string][]string{
		"Exit codes":  {},
		"--ttl":       {"help", "put"},
		"--keys-only": {"scan", "--help"},
		"drey ":       {"version"},
		`{"version":`: {"version", "--json"},
	} {
		if got := sh.ok(args...).stdout; !strings.Contains(got, want) {
			t.Errorf("drey %q printed %q, without %q", args, got, want)
		}
	}
}
