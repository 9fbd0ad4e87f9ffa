package snapshots

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/internal/manifest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store { return openWith(t, dir, nil) }

func openWith(t *testing.T, dir string, key []byte) *Store {
	model := t.TempDir()
	must(t, os.WriteFile(filepath.Join(model, manifest.Name), nil, 0o600))
	s, err := Open(t.Context(), dir, model, key, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

var members = raft.Configuration{Servers: []raft.Server{{ID: "n0", Address: "here", Suffrage: raft.Nonvoter}}}

func begin(t *testing.T, store raft.SnapshotStore, index uint64) raft.SnapshotSink {
	_, encoder := raft.NewInmemTransport("")
	sink, err := store.Create(raft.SnapshotVersionMax, index, 2, members, 1, encoder)
	must(t, err)
	_, err = io.WriteString(sink, "state")
	must(t, err)
	return sink
}

func TestFilesAreThoseOfRaftsOwnStore(t *testing.T) {
	dir := t.TempDir()
	rafts, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	must(t, err)
	ours := open(t, dir)
	for i, c := range []struct{ writer, reader raft.SnapshotStore }{{rafts, ours}, {ours, rafts}} {
		sink := begin(t, c.writer, uint64(9+i))
		must(t, sink.Close())
		list, err := c.reader.List()
		must(t, err)
		got, stream, err := c.reader.Open(list[0].ID)
		must(t, err)
		state, err := io.ReadAll(stream)
		must(t, err)
		must(t, stream.Close())
		want := raft.SnapshotMeta{Version: 1, ID: sink.ID(), Index: uint64(9 + i), Term: 2, Peers: got.Peers, Configuration: members, ConfigurationIndex: 1, Size: 5}
		if !reflect.DeepEqual(*got, want) || string(state) != "state" {
			t.Fatalf("%T read %+v and %q, want %+v", c.reader, got, state, want)
		}
	}
}

func TestOnlyTheLatestFinishedSnapshotStays(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	latest := begin(t, s, 10)
	must(t, begin(t, s, 8).Close())
	must(t, latest.Close())
	must(t, begin(t, s, 9).Close())
	must(t, begin(t, s, 11).Cancel())
	must(t, begin(t, s, 12).(*sink).state.Close()) // as a crash would
	open(t, dir)
	if left, err := os.ReadDir(filepath.Join(dir, folderName)); len(left) != 1 || left[0].Name() != latest.ID() {
		t.Fatalf("the folder holds %v (%v)", left, err)
	}
}

func TestDamageIsReported(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	sink := begin(t, s, 1)
	must(t, sink.Close())
	folder := filepath.Join(dir, folderName, sink.ID())
	must(t, os.WriteFile(filepath.Join(folder, stateName), []byte("stale"), 0o600))
	if _, _, err := s.Open(sink.ID()); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("an altered state gave %v", err)
	}
	must(t, os.Remove(filepath.Join(folder, metaName)))
	must(t, os.Mkdir(filepath.Join(folder, metaName), 0o700))
	if list, err := s.List(); err == nil {
		t.Errorf("a snapshot that cannot be read gave the list %v", list)
	}
}

// A pipe refuses a sync in the same way as such a folder.
func TestFolderThatCannotBeSyncedIsTolerated(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	must(t, syncAndClose(writer))
}

func TestFolderMayBeALinkToAnotherDisk(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link needs a privilege")
	}
	dir, elsewhere := t.TempDir(), t.TempDir()
	must(t, os.Symlink(elsewhere, filepath.Join(dir, folderName)))
	sink := begin(t, open(t, dir), 1)
	must(t, sink.Close())
	_, err := os.Stat(filepath.Join(elsewhere, sink.ID(), stateName))
	must(t, err)
}
