package main

import (
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

func everyByte() string {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	return string(all)
}

func TestPutGetDelete(t *testing.T) {
	sh := newShell(t)
	sh.prints("", "put", sh.store, "a", "1")
	sh.ok("put", sh.store, "empty", "")
	sh.ok("put", sh.store, "--", "-b", "-2")
	sh.ok("put", sh.store, "--hex", "0x00FF", "de ad")
	sh.prints("1", "get", sh.store, "a")
	sh.prints("dead\n", "get", sh.store, "--hex", "00ff")
	sh.exits(cli.ExitNotFound, line("get", sh.store, "b"), `key "b" not found`)
	sh.ok("delete", sh.store, "a", "never there")
	sh.same(sh.rows(), map[string]string{"empty": "", "-b": "-2", "\x00\xff": "\xde\xad"})
}

func TestPipedBytesAreExact(t *testing.T) {
	sh := newShell(t)
	value := strings.Repeat(everyByte(), 1000)
	for _, args := range [][]string{{"put", sh.store, "a"}, {"put", sh.store, "b", "-"}} {
		sh.stdin = strings.NewReader(value)
		sh.ok(args...)
		sh.prints(value, "get", sh.store, args[2])
	}
	sh.prints("a\t"+value+"\n", "scan", sh.store, "--limit", "1")
}

func TestTerminalGetsNoControls(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"k\x1b": "é\x1b[2J\u009b\x9b\x7f\u202e\r\n\t\\"})
	sh.terminal = true
	const escaped = `é\x1b[2J\xc2\x9b\x9b\x7f\xe2\x80\xae\r`
	sh.prints(escaped+"\n\t\\\n", "get", sh.store, "k\x1b")
	sh.prints(`k\x1b`+"\t"+escaped+`\n\t\\`+"\n", "scan", sh.store)
	name, shown := "\x1b\u009b\n", `\x1b\xc2\x9b\n`
	if runtime.GOOS == "windows" { // Its names cannot hold a C0 control.
		name, shown = "\x7f\u009b", `\x7f\xc2\x9b`
	}
	sh.exits(cli.ExitNoStore, line("get", sh.store+name, "k"), shown)
	sh.exits(cli.ExitUsage, line("get", "--\x1b[2J"), `--\x1b[2J`)
}

type jsonRow struct {
	Key, Value  *string
	KeyBase64   []byte `json:"key_base64"`
	ValueBase64 []byte `json:"value_base64"`
	Expiry      time.Time
}

func eitherOf(text *string, binary []byte) string {
	if text != nil {
		return *text
	}
	return string(binary)
}

func TestJSONIsExact(t *testing.T) {
	sh := newShell(t)
	rows := map[string]string{
		"text":      string([]rune(everyByte()[:128])) + "\u0085\u009b\u2028\ufffd😀\U000e0001",
		"binary":    everyByte(),
		"\xff\xfe":  "",
		"surrogate": "\xed\xa0\x80",
	}
	sh.seed(rows)
	got := map[string]string{}
	for text := range strings.Lines(sh.ok("scan", sh.store, "--json").stdout) {
		if strings.ContainsFunc(strings.TrimSuffix(text, "\n"), unicode.IsControl) {
			t.Errorf("a control character in %q", text)
		}
		var row jsonRow
		sh.must(json.Unmarshal([]byte(text), &row))
		got[eitherOf(row.Key, row.KeyBase64)] = eitherOf(row.Value, row.ValueBase64)
	}
	sh.same(got, rows)
	sh.prints(`{"key_hex":"fffe","value_hex":""}`+"\n", "get", sh.store, "fffe", "--json", "--hex")
	sh.prints(`{"key":"binary"}`+"\n", "--json", "scan", sh.store, "-k", "-n1")
}

func TestPutWithTTL(t *testing.T) {
	sh := newShell(t)
	const ttl = 50 * time.Hour
	earliest := time.Now().Add(ttl).Truncate(time.Millisecond)
	sh.ok("put", sh.store, "k", "v", "--ttl", "2d2h")
	latest := time.Now().Add(ttl + time.Millisecond)
	var row jsonRow
	sh.must(json.Unmarshal([]byte(sh.ok("get", sh.store, "k", "--json").stdout), &row))
	if row.Expiry.Before(earliest) || row.Expiry.After(latest) {
		t.Errorf("expiry %v, want from %v to %v", row.Expiry, earliest, latest)
	}
	later := store{sh.store, drey.Options{Now: func() time.Time { return latest.Add(time.Second) }}}
	sh.must(later.read(func(db *drey.DB) error {
		if _, err := db.Get([]byte("k")); !errors.Is(err, drey.ErrNotFound) {
			t.Errorf("Get after the expiry: %v", err)
		}
		return nil
	}))
}

func TestScanRanges(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"a": "0", "b1": "1", "b2": "2", "b3": "3", "c": "4"})
	for flags, want := range map[string]string{
		"":                               "a b1 b2 b3 c",
		"--reverse":                      "c b3 b2 b1 a",
		"--prefix b":                     "b1 b2 b3",
		"--prefix b --reverse --limit 2": "b3 b2",
		"--start b2":                     "b2 b3 c",
		"--end b2":                       "a b1",
		"--prefix b --start a --end d":   "b1 b2 b3",
		"--prefix b --start b2 --end b3": "b2",
		"--prefix b --start c":           "",
		"--limit 0":                      "",
		"--hex --prefix 62 --end 6232":   "6231",
	} {
		got := sh.ok(append(line("scan", sh.store, "--keys-only"), strings.Fields(flags)...)...).stdout
		if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
			t.Errorf("scan %s printed %q, want %q", flags, got, want)
		}
	}
	sh.prints("a\t0\x00b1\t1\x00", "scan", sh.store, "-0", "-n2")
}

func TestNestedBuckets(t *testing.T) {
	sh := newShell(t)
	const odd = `a/x\x2fy\x00\xff\\`
	sh.ok("put", sh.store, "-b", "a/b", "k", "inner")
	sh.ok("put", sh.store, "-b", odd, "k", "odd")
	sh.prints("inner", "get", sh.store, "-b", "a", "-b", "b", "k")
	sh.prints("odd", "get", sh.store, "-b", odd, "k")
	sh.prints("a\n", "buckets", sh.store)
	sh.prints("a\na/b\n"+odd+"\n", "buckets", sh.store, "--recursive")
	sh.prints("61/62\n61/782f7900ff5c\n", "buckets", sh.store, "-b", "a", "--hex")
	sh.prints(`{"name":"a","path":"a"}`+"\n", "buckets", sh.store, "--json")
	sh.exits(cli.ExitNotFound, line("get", sh.store, "-b", "a", "k"), `key "k"`)
	sh.exits(cli.ExitNotFound, line("delete", sh.store, "-b", "a/c/d", "k"), "bucket a/c not found")
	sh.same(sh.rows(), nil)
}

func TestFill(t *testing.T) {
	sh := newShell(t)
	sh.prints(`{"keys":4096,"bytes":32768,"skipped":0}`+"\n",
		"fill", sh.store, "--count", "4096", "--key-size", "3", "--value-size", "5", "--batch", "1000", "--json")
	rows := sh.rows()
	if len(rows) != 4096 || len(rows["abc"]) != 5 || rows["abc"] == rows["abd"] {
		t.Errorf("%d keys, with values such as %q and %q", len(rows), rows["abc"], rows["abd"])
	}
	sh.ok("fill", sh.store, "--count", "4096", "--key-size", "3", "--value-size", "5")
	sh.same(sh.rows(), rows)

	sh.ok("fill", sh.store, "-b", "sorted", "--sorted", "-n2", "--key-size", "18")
	sh.prints("000000000000000000\n000000000000000100\n", "scan", sh.store, "-b", "sorted", "-k")
}

func TestInterruptedFillKeepsWholeBatches(t *testing.T) {
	sh := newShell(t)
	sh.ctx = newCancelAfter(sh.ctx, 250)
	sh.exits(cli.ExitInterrupted, line("fill", sh.store, "--batch", "100"), "interrupted; 200 keys committed")
	if n := len(sh.rows()); n != 200 {
		t.Errorf("the store has %d keys, want 200", n)
	}
}
