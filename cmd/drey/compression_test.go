package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// documentLines returns JSON Lines with keys of five digits and values that compress well.
func documentLines(rows, valueBytes int) string {
	var lines strings.Builder
	for i := range rows {
		value := strings.Repeat(fmt.Sprintf("order %d was sent to the usual address; ", i), valueBytes/30+1)
		fmt.Fprintf(&lines, `{"key":"%05d","value":%q}`+"\n", i, value[:valueBytes])
	}
	return lines.String()
}

// keepsCompressing checks that commands with no flag compress a new value and
// unpack none of the old ones.
func (sh shell) keepsCompressing(dir, after string) {
	sh.Helper()
	const size = 2 << 20
	before := sh.diskBytes("stats", dir)
	sh.stdin = strings.NewReader(strings.Repeat("text", size/4))
	sh.ok("put", dir, "probe")
	for _, command := range []string{"stats", "compact"} {
		if got := sh.diskBytes(command, dir); got > before+size/8 {
			sh.Errorf("after %s and a put, %s finds %d bytes where there were %d", after, command, got, before)
		}
	}
	sh.ok("delete", dir, "probe")
}

func TestCommandsKeepAStoreCompressed(t *testing.T) {
	sh := newShell(t)
	sh.stdin = strings.NewReader(documentLines(3000, 400))
	sh.ok("import", sh.store, "-", "--compression", "fast")
	dump := sh.store + ".dump"
	for _, args := range [][]string{
		{"dump", dump}, {"put", "k", "v"}, {"delete", "k"}, {"compact"}, {"fill", "--count", "10"},
		{"import", sh.folderOf(map[string]string{"file": "text"})}, {"import", "-"}, {"restore", dump, "--overwrite"},
	} {
		sh.stdin = strings.NewReader(documentLines(1, 10))
		sh.ok(append(line(args[0], sh.store), args[1:]...)...)
		sh.keepsCompressing(sh.store, args[0])
	}
	for _, command := range []string{"backup", "salvage"} {
		sh.ok(command, sh.store, sh.store+command)
		sh.keepsCompressing(sh.store+command, command)
	}
}

func TestRekeyKeepsAStoreCompressed(t *testing.T) {
	sh := newShell(t)
	sh.env = map[string]string{"DREY_KEY": hexKey, "DREY_NEW_KEY": otherHexKey}
	sh.ok("put", sh.store, "k", "v", "--compression", "best")
	sh.ok("rekey", sh.store)
	sh.env = map[string]string{"DREY_KEY": otherHexKey}
	sh.keepsCompressing(sh.store, "rekey")
}

func TestCommandsKeepAStoreOfVersion1Compressed(t *testing.T) {
	sh := newShell(t)
	for _, first := range []string{"stats", "compact", "backup", "salvage"} {
		dir := sh.store + first
		sh.must(os.CopyFS(dir, os.DirFS("../../testdata/golden/v1/compressed")))
		args := line(first, dir)
		if first == "backup" || first == "salvage" {
			dir += ".copy"
			args = append(args, dir)
		}
		sh.ok(args...)
		sh.keepsCompressing(dir, first)
	}
}

func TestCompactChangesTheCompressionOfASettledStore(t *testing.T) {
	for name, shape := range map[string]struct{ rows, valueBytes int }{"small": {8000, 300}, "large": {3, 2 << 20}} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.stdin = strings.NewReader(documentLines(shape.rows, shape.valueBytes))
			sh.ok("import", sh.store, "-")
			rows, plain := sh.rows(), int64(shape.rows*shape.valueBytes)
			for _, step := range []struct {
				flags      string
				compressed bool
			}{{"", false}, {"--compression best", true}, {"", true}, {"--compression none", false}, {"", false}} {
				got := sh.diskBytes(append(line("compact", sh.store), strings.Fields(step.flags)...)...)
				if step.compressed && got > plain/2 || !step.compressed && got < plain {
					t.Errorf("after step %+v, %d bytes of values take %d", step, plain, got)
				}
				sh.same(sh.rows(), rows)
			}
		})
	}
}
