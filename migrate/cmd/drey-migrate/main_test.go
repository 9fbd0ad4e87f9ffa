package main

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs"
)

var fewKeys = contents{"b/": "0", "b/k": "v"}

func TestBadCommandLines(t *testing.T) {
	from, key := writeBolt(t, fewKeys, bbolt.Options{}), strings.Repeat("ab", 32)
	runCommand(t, nil, from).want(t, cli.ExitUsage, "SOURCE STORE")
	runCommand(t, nil, from, "").want(t, cli.ExitUsage, "SOURCE STORE")
	for _, c := range []struct {
		env    environment
		flag   string
		phrase string
	}{
		{nil, "--nonsense", "unknown flag"},
		{nil, "--memory=1MiB", "at least 8MiB"},
		{nil, "--memory=1,5GB", "want a size"},
		{nil, "--compression=zip", "none, fast or best"},
		{nil, "--value-dir=" + t.TempDir(), "only a Badger folder"},
		{nil, "--key-file=", "the path is empty"},
		{nil, "--key-file=missing.key", "cannot read the key file"},
		{nil, "--source-key-file=" + key, "looks like the key itself"},
		{nil, "--key-file=" + key, "looks like the key itself"},
		{environment{"DREY_KEY": ""}, "--", "holds no key"},
		{environment{"DREY_KEY_FILE": ""}, "--", "set but empty"},
		{environment{"DREY_KEY": key, "DREY_KEY_FILE": "x"}, "--", "both set"},
		{environment{"DREY_KEY": key}, "--no-encryption", "contradicts"},
		{environment{"DREY_SOURCE_KEY": "short"}, "--", "16, 24 or 32"},
	} {
		r, _ := migrateFrom(t, from, c.env, c.flag)
		if r.want(t, cli.ExitUsage, c.phrase); strings.Contains(r.output, key) {
			t.Errorf("the key was printed:\n%s", r.output)
		}
	}
}

func TestTheStoreKeyIsReadAsDreyReadsIt(t *testing.T) {
	const phrase = "thirty-two characters, exactly.."
	r, store := migrateFrom(t, writeBolt(t, fewKeys, bbolt.Options{}), nil, "--key-file", tempFile(t, []byte("\uFEFF"+phrase+"\r\n")))
	r.want(t, cli.ExitOK)
	wantSame(t, readStore(t, store, []byte(phrase)), fewKeys)
}

func TestWhatIsNoSource(t *testing.T) {
	refuse(t, filepath.Join(t.TempDir(), "missing\x1b"), cli.ExitNoStore, "there is nothing at", "missing\uFFFD")
	refuse(t, t.TempDir(), cli.ExitNoStore, "drey import")
	r, store := migrateFrom(t, writeBolt(t, fewKeys, bbolt.Options{}), nil)
	r.want(t, cli.ExitOK)
	refuse(t, store, cli.ExitNoStore, "a Drey store already")
}

func TestTargetThatExists(t *testing.T) {
	from, home := writeBolt(t, fewKeys, bbolt.Options{}), t.TempDir()
	must(t, os.Mkdir(filepath.Join(home, "lost+found"), 0o700))
	runCommand(t, nil, tempFile(t, []byte("no database")), home).want(t, cli.ExitNoStore)
	wantEntries(t, home, "lost+found")
	runCommand(t, nil, from, home).want(t, cli.ExitOK)
	wantSame(t, readStore(t, home, nil), fewKeys)

	for path, phrase := range map[string]string{home: "already", tempFile(t, nil): "exists already", from: "is the source"} {
		before := fingerprint(t, path)
		runCommand(t, nil, from, path).want(t, cli.ExitUsage, phrase)
		wantSame(t, fingerprint(t, path), before)
	}
}

func TestTargetMayHoldTheLitterThatTheLibraryAllows(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{".DS_Store", "THUMBS.DB", ".gitignore", "._notes", vfs.LockName, manifest.NextName} {
		must(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	runCommand(t, nil, writeBolt(t, fewKeys, bbolt.Options{}), home).want(t, cli.ExitOK)
	wantSame(t, readStore(t, home, nil), fewKeys)
}

// stageFiles stages a store of empty files with the given names.
func stageFiles(t *testing.T, target string, names ...string) *staging {
	t.Helper()
	place, err := findTarget(target)
	must(t, err)
	staged, err := place.stage()
	must(t, err)
	store := job{Staging: staged.path()}.storeDir()
	must(t, os.Mkdir(store, 0o700))
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(store, name), nil, 0o600))
	}
	return staged
}

func TestTargetTakenMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new")
	staged := stageFiles(t, path)
	must(t, os.WriteFile(path, []byte("theirs"), 0o600))
	if err := staged.publish(); err == nil || string(readFile(t, path)) != "theirs" {
		t.Fatalf("publishing gave %v", err)
	}
	must(t, staged.remove())
}

func TestFailedMoveIsUndone(t *testing.T) {
	home := t.TempDir()
	staged := stageFiles(t, home, "000001-0123abcd.table")
	if err := staged.publish(); err == nil {
		t.Fatal("a store without a manifest was published")
	}
	must(t, staged.remove())
	wantEntries(t, home)
}

func TestRelativeTargets(t *testing.T) {
	from := writeBolt(t, fewKeys, bbolt.Options{})
	t.Chdir(t.TempDir())
	must(t, os.Mkdir(stagingPrefix+"1", 0o700))
	runCommand(t, nil, from, "new/").want(t, cli.ExitOK, "another run's staging folder")
	wantSame(t, readStore(t, "new", nil), fewKeys)
	runCommand(t, nil, from, "no/parent").want(t, cli.ExitUsage, "folder above it")
	wantEntries(t, ".", stagingPrefix+"1", "new")
}

func TestProgressIsOnlyForATerminal(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var events, screen bytes.Buffer
		encoder := gob.NewEncoder(&events)
		for _, p := range []status{{"checking", 0, 0}, {"copying", 50, 100}} {
			must(t, encoder.Encode(event{Progress: &p}))
		}
		(&app{process: process{stderr: &screen, terminal: terminal}}).follow(&events)
		shown := screen.String()
		if strings.Contains(shown, "50%") != terminal || (shown != "") != terminal {
			t.Errorf("terminal %v showed %q", terminal, shown)
		}
	}
}
