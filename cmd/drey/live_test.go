package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/storetest"
)

func TestEveryReadingCommandWorksOnALiveStore(t *testing.T) {
	sh := newShell(t)
	sh.seed(map[string]string{"flushed": "1"})
	out := t.TempDir()
	backup, linked, restored := filepath.Join(out, "backup"), filepath.Join(out, "linked"), filepath.Join(out, "restored")
	large := strings.Repeat("v", 100<<10)
	sh.must(store{dir: sh.store}.change(func(db *drey.DB) error {
		sh.must(db.Put([]byte("large"), []byte(large)))
		sh.must(db.Update(func(tx drey.Tx) error {
			_, err := tx.CreateBucket("child")
			return err
		}))
		sh.must(db.Put([]byte("logged"), []byte("2")))

		sh.prints("2", "get", sh.store, "logged")
		sh.prints("logged\t2\n", "scan", sh.store, "--prefix", "lo")
		sh.prints("3\n", "count", sh.store)
		sh.prints("child\n", "buckets", sh.store)
		if stats := sh.ok("stats", sh.store, "--json").stdout; !strings.Contains(stats, `"estimated_keys":`) {
			t.Errorf("stats printed %q", stats)
		}
		sh.ok("check", sh.store)
		sh.ok("export", sh.store, filepath.Join(out, "files"))
		sh.same(sh.filesIn(filepath.Join(out, "files")), map[string]string{"flushed": "1", "large": large, "logged": "2"})
		sh.ok("dump", sh.store, filepath.Join(out, "dump"))
		sh.ok("backup", sh.store, backup)
		sh.ok("backup", sh.store, linked, "--link")
		sh.exits(cli.ExitLocked, line("put", sh.store, "k", "v"))
		return db.Put([]byte("logged"), []byte("later"))
	}))
	sh.ok("restore", restored, filepath.Join(out, "dump"))
	for _, copied := range []string{backup, linked, restored} {
		sh.ok("check", copied)
		sh.prints("2", "get", copied, "logged")
		sh.prints(large, "get", copied, "large")
	}
}

func TestReadingCommandsFindTheStoreInAMembersFolder(t *testing.T) {
	sh, member := newShell(t), t.TempDir()
	sh.ok("put", filepath.Join(member, "data"), "k", "v")
	sh.exits(cli.ExitNoStore, line("get", member, "k"))
	sh.ok("put", filepath.Join(member, "log"), "k", "an entry")
	sh.prints("v", "get", member, "k")
}

// The writer is played by the manifest that the real one left, and by the loss of the tables.
func TestFilesThatAnEarlierReleaseRemovesAreNotDamage(t *testing.T) {
	sh, old := newShell(t), storetest.Version1{Version1: enginetest.Version1Stores()[0], Stage: enginetest.Closed}
	dir := old.Unpack(t)
	err := store{dir: dir}.read(func(db *drey.DB) error {
		for _, table := range storetest.Need(filepath.Glob(filepath.Join(dir, "*.table")))(t) {
			sh.must(os.Remove(table))
		}
		next := filepath.Join(dir, "next")
		sh.must(os.WriteFile(next, old.Files[enginetest.Killed][files.ManifestName], 0o600))
		sh.must(os.Rename(next, filepath.Join(dir, files.ManifestName)))
		return db.View(func(tx drey.Tx) error { return storetest.ErrorOf(tx.WriteTo(io.Discard)) })
	})
	if !errors.Is(err, drey.ErrLocked) || errors.Is(err, drey.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
