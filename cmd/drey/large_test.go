package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/internal/cli"
)

// largeValue is enough to be staged.
func largeValue() string { return strings.Repeat("the oak é\x00", content.SmallBytes/11+9) }

func TestLargeValueGoesInAndOut(t *testing.T) {
	sh, value := newShell(t), largeValue()
	sh.stdin = strings.NewReader(value)
	sh.ok("put", sh.store, "piped", "--ttl", "1h")
	sh.ok("import", sh.store, sh.folderOf(map[string]string{"file": value[1:], "small": "s"}))
	if sh.ok("get", sh.store, "piped").stdout != value || sh.ok("scan", sh.store).stdout != "file\t"+value[1:]+"\npiped\t"+value+"\nsmall\ts\n" {
		t.Error("get or scan printed other bytes")
	}
	if !strings.Contains(sh.ok("get", sh.store, "piped", "--json").stdout, `","expiry":"`) {
		t.Error("the value has no expiry")
	}
	folder := filepath.Join(t.TempDir(), "out")
	sh.ok("export", sh.store, folder)
	if exported, err := os.ReadFile(filepath.Join(folder, "file")); err != nil || string(exported) != value[1:] {
		t.Errorf("exported %d bytes of %d, %v", len(exported), len(value)-1, err)
	}
}

func TestInputThatFailsLateStoresNothing(t *testing.T) {
	sh := newShell(t)
	sh.stdin = io.MultiReader(strings.NewReader(largeValue()), iotest.ErrReader(errors.New("the pipe broke")))
	sh.exits(cli.ExitFailure, line("put", sh.store, "key"), "standard input: the pipe broke; nothing was stored")
	sh.absent(sh.store)
}
