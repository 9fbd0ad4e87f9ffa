package main

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/server/client"
)

var dreyCommand = flag.String("drey", "", "the `file` of the drey command, to read the folders of running servers")

func TestTheStoreOfARunningServerCanBeFollowed(t *testing.T) {
	t.Parallel()
	server := startLone(t)
	c := dial(t, nil, server.address)
	put(t, c, "k", "before")
	db, err := drey.Open(server.dir, &drey.Options{Follow: true})
	must(t, err)
	defer db.Close()
	put(t, c, "k", "after")
	must(t, db.Sync())
	value, err := db.Get([]byte("k"))
	must(t, err)
	if string(value) != "after" {
		t.Errorf("the follower has %q", value)
	}
}

func TestCommandsReadTheFolderOfARunningServer(t *testing.T) {
	if *dreyCommand == "" {
		t.Skip("needs -drey")
	}
	t.Run("lone", func(t *testing.T) {
		server := startLone(t, "--memory", "16MiB")
		readWhileWriting(t, dial(t, nil, server.address), server.dir)
	})
	t.Run("member", func(t *testing.T) {
		c := startCluster(t, 3, "--memory", "16MiB", "--snapshot-after", "1MiB")
		leader := c.leader()
		readWhileWriting(t, c.dial(), leader.dir)
		c.awaitEqualCopies()
		wantPrinted(t, "3", "get", c.others(leader)[0].dir, "round")
	})
}

func TestCommandsRefuseAServerOfTheEarlierRelease(t *testing.T) {
	if *dreyCommand == "" || *earlier == "" {
		t.Skip("needs -drey and -earlier-dreyd")
	}
	server := newProcess(t)
	server.program = *earlier
	put(t, dial(t, nil, server.start().address), "k", "v")
	output, err := exec.Command(*dreyCommand, "get", server.dir, "k").CombinedOutput()
	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed || exit.ExitCode() != int(cli.ExitLocked) || !strings.Contains(string(output), "earlier release") {
		t.Errorf("drey get printed %q (%v)", output, err)
	}
	server.kill()
	wantPrinted(t, "v", "get", server.dir, "k")
}

// readWhileWriting runs every reading command on dir, while the server flushes and merges.
func readWhileWriting(t *testing.T, c *client.Client, dir string) {
	stop := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(stop)
	writer.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
			}
			if err := c.Put(t.Context(), fmt.Append(nil, "load/", i%200), make([]byte, i%9*1000)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	backup := filepath.Join(t.TempDir(), "backup")
	for _, round := range []string{"1", "2", "3"} {
		out := t.TempDir()
		put(t, c, "round", round)
		wantPrinted(t, round, "get", dir, "round")
		wantPrinted(t, "round\t"+round+"\n", "scan", dir, "--prefix", "ro")
		wantPrinted(t, "1\n", "count", dir, "--prefix", "ro")
		for _, command := range []string{"buckets", "stats", "check"} {
			runDrey(t, command, dir)
		}
		runDrey(t, "export", dir, filepath.Join(out, "files"))
		runDrey(t, "export", dir, filepath.Join(out, "all.jsonl"))
		runDrey(t, "import", filepath.Join(out, "imported"), filepath.Join(out, "all.jsonl"))
		runDrey(t, "dump", dir, filepath.Join(out, "dump"))
		runDrey(t, "restore", filepath.Join(out, "restored"), filepath.Join(out, "dump"))
		runDrey(t, "backup", dir, backup)
		for _, copied := range []string{backup, filepath.Join(out, "imported"), filepath.Join(out, "restored")} {
			runDrey(t, "check", copied)
			wantPrinted(t, round, "get", copied, "round")
		}
	}
}

// runDrey returns the standard output of a command that must succeed.
func runDrey(t *testing.T, args ...string) string {
	t.Helper()
	var messages strings.Builder
	cmd := exec.Command(*dreyCommand, args...)
	cmd.Stderr = &messages
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("drey %s: %v: %s", strings.Join(args, " "), err, &messages)
	}
	return string(output)
}

func wantPrinted(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := runDrey(t, args...); got != want {
		t.Fatalf("drey %s printed %q, want %q", strings.Join(args, " "), got, want)
	}
}
