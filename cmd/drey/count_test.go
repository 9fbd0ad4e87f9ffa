package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/cli"
)

func TestCountAgreesWithScan(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"007": "", "7": "", "a": "", "user/1": "", "user/2": "", "user/3": "", "\xff": ""})
	sh.ok("put", sh.store, "k", "v", "--bucket", "outer/inner")
	sh.ok("delete", sh.store, "user/2")
	for flags, want := range map[string]int{
		"": 6, "-p user/": 2, "-p 00": 1, "--start a": 4, "--end a": 2, "-p user/ --start user/2": 1,
		"-p user/ --end a": 0, "-p a --start b": 0, "--start a --end a": 0, "-x -p ff": 1, "-b outer": 0, "-b outer/inner": 1,
	} {
		args := append(strings.Fields(flags), sh.store)
		sh.prints(fmt.Sprintln(want), append(line("count"), args...)...)
		sh.prints(fmt.Sprintf(`{"keys":%d}`+"\n", want), append(line("count", "--json"), args...)...)
		if rows := strings.Count(sh.ok(append(line("scan"), args...)...).stdout, "\n"); rows != want {
			t.Errorf("scan %s listed %d keys, want %d", flags, rows, want)
		}
	}
	sh.prints("0\t0\n", "count", sh.store, "--estimate", "-p", "a", "--start", "b")
	sh.exits(cli.ExitNotFound, line("count", sh.store, "-b", "outer/nope"), "bucket outer/nope not found")
}

func TestCountEstimatesKeysAndBytesBeforeCompression(t *testing.T) {
	sh := newShell(t)
	const rows, rowBytes = 10_000, 100
	sh.stdin = strings.NewReader(documentLines(rows, rowBytes-len("00000")))
	sh.ok("import", sh.store, "-", "--compression", "fast")
	sh.ok("compact", sh.store)
	for prefix, keys := range map[string]int64{"": rows, "03": rows / 10} {
		var got map[string]int64
		sh.must(json.Unmarshal([]byte(sh.ok("count", sh.store, "--estimate", "-p", prefix, "--json").stdout), &got))
		for field, want := range map[string]int64{"estimated_keys": keys, "estimated_bytes": keys * rowBytes} {
			if got[field] < want*9/10 || got[field] > want*11/10 {
				t.Errorf("with prefix %q, %s is %d, want about %d", prefix, field, got[field], want)
			}
		}
		sh.prints(fmt.Sprintf("%d\t%d\n", got["estimated_keys"], got["estimated_bytes"]), "count", sh.store, "--estimate", "-p", prefix)
	}
}

func TestBucketSizes(t *testing.T) {
	sh := newShell(t)
	sh.ok("put", sh.store, "key", "value", "-b", "a\tb")
	sh.ok("put", sh.store, "k", "v", "-b", "c/d")
	sh.ok("put", sh.store, "l", "w", "-b", "c/d")
	sh.prints("a\\tb\t1\t8\nc\t0\t0\nc/d\t2\t4\n", "buckets", sh.store, "--sizes", "-r")
	sh.prints("63/64\t2\t4\n", "buckets", sh.store, "--sizes", "-b", "c", "--hex")
	sh.prints(`{"name":"d","path":"c/d","estimated_keys":2,"estimated_bytes":4}`+"\n", "buckets", sh.store, "--sizes", "-b", "c", "--json")
	sh.terminal = true
	sh.prints("c/d\tabout 2 keys\t4 B\n", "buckets", sh.store, "--sizes", "-b", "c")
}
