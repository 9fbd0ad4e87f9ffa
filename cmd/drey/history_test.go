package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/storetest"
)

var timeField = regexp.MustCompile(`"time":"[^"]+",`)

// start runs a command until the test ends, and returns the lines of its output.
func (sh shell) start(args ...string) *bufio.Scanner {
	ctx, cancel := context.WithCancel(sh.ctx)
	from, to := io.Pipe()
	ended := make(chan cli.ExitCode, 1)
	go func() {
		defer to.Close()
		ended <- run(ctx, args, process{stdin: sh.stdin, stdout: to, stderr: to, lookupEnv: func(string) (string, bool) { return "", false }})
	}()
	sh.Cleanup(func() {
		cancel()
		_, _ = io.Copy(io.Discard, from)
		storetest.WantEqual(sh, "the exit code", <-ended, cli.ExitInterrupted)
	})
	return bufio.NewScanner(from)
}

func (sh shell) openLive() *drey.DB {
	db := storetest.Need(drey.Open(sh.store, nil))(sh)
	sh.Cleanup(func() { sh.must(db.Close()) })
	return db
}

func TestHistoryIsSetAndPrinted(t *testing.T) {
	sh := newShell(t)
	sh.exits(cli.ExitNoStore, line("history", sh.store))
	sh.exits(cli.ExitUsage, line("history", sh.store, "soon"), "7d")
	sh.exits(cli.ExitUsage, line("history", sh.store, "--", "-1h"))
	sh.absent(sh.store)
	sh.ok("history", sh.store, "1d12h")
	sh.prints("36h0m0s\n", "history", sh.store)
	sh.ok("put", sh.store, "a", "1")
	if stats := sh.ok("stats", sh.store).stdout; !strings.Contains(stats, "36h") || !strings.Contains(stats, "version 0 (") {
		t.Errorf("stats printed %q", stats)
	}
	sh.ok("history", sh.store, "0")
	sh.prints(`{"history":"0s"}`+"\n", "history", sh.store, "--json")
	sh.exits(cli.ExitGone, line("watch", sh.store, "--after", "0"), "keeps no history")
	sh.ok("history", sh.store, "1h")
	sh.exits(cli.ExitGone, line("watch", sh.store, "--after", "0"), "history is gone")
	sh.exits(cli.ExitFailure, line("watch", sh.store, "--after", "2"), "only at 1")
}

func TestWatchPrintsEveryChangeOfALiveStore(t *testing.T) {
	sh := newShell(t)
	sh.ok("history", sh.store, "1h")
	db := sh.openLive()
	sh.must(db.Update(func(tx drey.Tx) error {
		a, b := storetest.Need(tx.CreateBucket("a"))(t), storetest.Need(tx.CreateBucket("\xff"))(t)
		return errors.Join(
			a.Put([]byte("k"), []byte{0}), a.Expire([]byte("k"), time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)), a.SetSequence(7),
			tx.MoveBucket("a", b), tx.DeleteRange(drey.Range{End: []byte("z")}), tx.Delete([]byte("k")), tx.DeleteBucket("\xff"))
	}))
	const want = `{"version":1,"kind":"create_bucket","bucket":["a"],"last":false}
{"version":1,"kind":"create_bucket","bucket_base64":["/w=="],"last":false}
{"version":1,"kind":"put","bucket":["a"],"key":"k","value_base64":"AA==","last":false}
{"version":1,"kind":"put","bucket":["a"],"key":"k","value_base64":"AA==","expiry":"2999-01-01T00:00:00Z","last":false}
{"version":1,"kind":"sequence","bucket":["a"],"sequence":7,"last":false}
{"version":1,"kind":"move_bucket","bucket":["a"],"to_base64":["/w==","YQ=="],"last":false}
{"version":1,"kind":"delete_range","end":"z","last":false}
{"version":1,"kind":"delete","key":"k","last":false}
{"version":1,"kind":"delete_bucket","bucket_base64":["/w=="],"last":true}
`
	if got := timeField.ReplaceAllString(sh.ok("watch", sh.store, "--after", "0", "--no-wait").stdout, ""); got != want {
		t.Errorf("watch printed\n%s", got)
	}
	sh.prints("", "watch", sh.store, "--no-wait")

	sh.must(db.SetHistory(0))
	busy := storetest.KeepDoing(t, 1, func(int) error { return db.Delete([]byte("busy")) })
	if lines := sh.start("watch", sh.store); !lines.Scan() || !strings.Contains(lines.Text(), `"key":"busy"`) {
		t.Errorf("with no history, watch printed %q", lines.Text())
	}
	busy()
}

func TestWatchWaitsForChanges(t *testing.T) {
	sh := newShell(t)
	sh.ok("history", sh.store, "1h")
	sh.ok("put", sh.store, "before", "1")
	db := sh.openLive()
	lines := sh.start("watch", sh.store, "--after", "1", "--hex")
	for _, want := range []string{`{"version":2,"kind":"put","key_hex":"61","value_hex":"31","last":true}`, `{"version":3,`} {
		storetest.Put(t, db, "a=1")
		if !lines.Scan() || !strings.HasPrefix(timeField.ReplaceAllString(lines.Text(), ""), want) {
			t.Fatalf("watch printed %q", lines.Text())
		}
	}
}

// This is the procedure of docs/operations.md.
func TestGoingBackAndBackingUpAgain(t *testing.T) {
	sh := newShell(t)
	backup, original := sh.store+".backup", sh.store
	sh.ok("history", original, "24h")
	sh.ok("put", original, "a", "good")
	beforeDeploy := time.Now().Format(time.RFC3339Nano)
	time.Sleep(20 * time.Millisecond) // for the coarsest clock
	sh.ok("put", original, "a", "bad")
	sh.ok("backup", original, backup)

	var stats map[string]int64
	sh.must(json.Unmarshal([]byte(sh.ok("stats", backup, "--json").stdout), &stats))
	if stats["restores_from_unix_ms"] == 0 || stats["restores_to_version"] != 2 || stats["holes"] != 0 {
		t.Errorf("the backup has %v", stats)
	}
	if table := sh.ok("stats", backup).stdout; !strings.Contains(table, "from version 0 (") || !strings.Contains(table, "to version 2 (") {
		t.Errorf("stats printed %q", table)
	}
	sh.store += ".restored"
	sh.exits(cli.ExitOK, line("restore", sh.store, "--from", backup, "--at", beforeDeploy), "at version 1")
	sh.ok("backup", sh.store, backup)
	sh.prints("good", "get", sh.store, "a")
	sh.ok("put", sh.store, "a", "better")
	sh.ok("backup", sh.store, backup)
	sh.prints("better", "get", backup, "a")
	sh.prints(`{"version":2}`+"\n", "restore", sh.store+"2", "--from", backup, "--version", "2", "--json")
	sh.prints("bad", "get", sh.store+"2", "a")

	fresh := sh.store + "3"
	sh.exits(cli.ExitGone, line("restore", fresh, "--from", backup, "--at", "2001-01-01 10:00"), "goes only from")
	sh.exits(cli.ExitFailure, line("restore", sh.store, "--from", backup), "holds a store already")
	sh.exits(cli.ExitNoStore, line("restore", fresh, "--from", fresh+"x"), "no backup")
	for _, flags := range [][]string{
		{"--at", beforeDeploy}, {"--from", ""}, {"--from", backup, "--at", "yesterday"}, {"--from", backup, "--version", "0"},
		{"--from", backup, "--version", "1", "--at", beforeDeploy}, {"--from", backup, "file"}, {"--from", backup, "--overwrite"},
	} {
		sh.exits(cli.ExitUsage, append(line("restore", fresh), flags...))
	}
	sh.exits(cli.ExitUsage, line("restore", filepath.Join(backup, "in"), "--from", backup), "inside")
	sh.absent(fresh)
}

func TestBackupFollowsALiveStoreAndTellsOfAHole(t *testing.T) {
	sh := newShell(t)
	backup := sh.store + ".backup"
	sh.ok("put", sh.store, "a", "1")
	sh.ok("history", sh.store, "1h")
	db := sh.openLive()
	messages := sh.start("backup", sh.store, backup, "--follow")
	wantMessage := func(want string) {
		if !messages.Scan() || !strings.Contains(messages.Text(), want) {
			t.Fatalf("backup said %q, and not %q", messages.Text(), want)
		}
	}
	wantMessage("follows it")

	held := storetest.Need(drey.Open(backup, &drey.Options{ReadOnly: true}))(t)
	storetest.Put(t, db, "a=2")
	wantMessage("is in use")
	sh.must(errors.Join(db.SetHistory(0), db.Put([]byte("a"), []byte("3")), db.SetHistory(time.Hour), held.Close()))
	wantMessage("between versions 1 and 3")

	go func() { // Each get below may make it say again that the folder is in use.
		for messages.Scan() {
		}
	}()
	storetest.Put(t, db, "a=4 a=5")
	storetest.Eventually(t, "the backup to follow", func() bool { return sh.run("get", backup, "a").stdout == "5" })
	sh.ok("restore", sh.store+".restored", "--from", backup, "--version", "4")
	sh.prints("4", "get", sh.store+".restored", "a")
}
