package main

import (
	"bytes"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
)

func (p *process) useKey(key []byte) {
	p.env = nil
	if key != nil {
		p.env = []string{"DREY_KEY=" + hex.EncodeToString(key)}
	}
}

// foldersShowing names those of a stopped member's three folders that have text in a file.
func (p *process) foldersShowing(text string) (folders string) {
	for _, folder := range []string{"data", "log", "snapshots"} {
		shows := false
		must(p.t, filepath.WalkDir(filepath.Join(p.dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			shows = shows || bytes.Contains(content, []byte(text))
			return err
		}))
		if shows {
			folders += " " + folder
		}
	}
	return strings.TrimSpace(folders)
}

// refusesKey wants the stopped member not to start with a key, or with none if that is nil.
func (p *process) refusesKey(key []byte) {
	p.t.Helper()
	args := append([]string{"--dir", p.dir, "--listen", p.address}, p.args...)
	if key != nil {
		file := filepath.Join(p.t.TempDir(), "key")
		must(p.t, os.WriteFile(file, []byte(hex.EncodeToString(key)), 0o600))
		args = append(args, "--key-file", file)
	}
	if output, code := run(p.t, args...); code != 1 || !strings.Contains(output, "turn a member's encryption on or off") {
		p.t.Fatalf("exit code %d, output: %s", code, output)
	}
}

// Each member has a key of its own or none, as they do while a cluster is being encrypted.
func TestKeyCoversAMembersDataLogAndSnapshots(t *testing.T) {
	t.Parallel()
	const secret = "a secret that must not be seen"
	c := newCluster(t, 3, "--snapshot-after", "20KiB")
	rekeyed, converted, plain := c.members[0], c.members[1], c.members[2]
	oldKey, newKey := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	rekeyed.useKey(oldKey)
	all := c.start().dial()
	for range 40 {
		put(t, all.Bucket(secret), secret, secret)
	}
	_, err := all.Txn(within(t, patience), nil, client.Put([]byte("large"), bytes.Repeat([]byte(secret), 300)))
	must(t, err)
	for _, m := range c.members {
		m.awaitLog("compacting logs")
	}

	converted.stop()
	converted.refusesKey(newKey)
	converted.wipe()
	converted.useKey(newKey)
	converted.start()
	c.awaitVoters()
	converted.awaitLog("Installed remote snapshot")

	// Without its data, the member must read the snapshot that it wrote under the old key.
	rekeyed.stop()
	must(t, drey.Rekey(filepath.Join(rekeyed.dir, "log"), oldKey, newKey))
	must(t, os.RemoveAll(filepath.Join(rekeyed.dir, "data")))
	rekeyed.refusesKey(oldKey)
	rekeyed.refusesKey(nil)
	rekeyed.useKey(newKey)
	rekeyed.start()
	rekeyed.awaitLog("restoring the latest snapshot")
	put(t, all, "last", secret)
	c.awaitEqualCopies()

	for m, want := range map[*member]string{rekeyed: "", converted: "", plain: "data log snapshots"} {
		m.kill()
		if got := m.foldersShowing(secret); got != want {
			t.Errorf("%s shows the secret in %q, want %q", m.name, got, want)
		}
	}
}
