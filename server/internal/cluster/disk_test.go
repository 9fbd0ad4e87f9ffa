package cluster

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/hashicorp/raft"
)

func storeSnapshot(t *testing.T, store raft.SnapshotStore, index uint64, state string) {
	t.Helper()
	_, encoder := raft.NewInmemTransport("")
	sink, err := store.Create(raft.SnapshotVersionMax, index, 1, onlyLeader, 1, encoder)
	must(t, err)
	_, err = io.WriteString(sink, state)
	must(t, err)
	must(t, sink.Close())
}

func wantSnapshot(t *testing.T, store raft.SnapshotStore, index uint64, state string) {
	t.Helper()
	list, err := store.List()
	if must(t, err); len(list) != 1 || list[0].Index != index {
		t.Fatalf("the snapshots are %v, want one at %d", list, index)
	}
	_, stream, err := store.Open(list[0].ID)
	must(t, err)
	defer stream.Close()
	if got, err := io.ReadAll(stream); string(got) != state {
		t.Fatalf("the snapshot holds %q (%v), want %q", got, err, state)
	}
}

func TestSnapshotsStayInARenamedFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a folder with open files cannot be renamed")
	}
	config := testConfig(t)
	d, err := openDisk(t.Context(), &config, nil)
	must(t, err)
	defer d.close()
	aside := filepath.Join(t.TempDir(), "aside")
	must(t, os.Rename(config.Dir, aside))
	other, err := raft.NewFileSnapshotStore(config.Dir, 1, io.Discard)
	must(t, err)
	storeSnapshot(t, other, 5, "another member's")

	storeSnapshot(t, d.snapshots, 9, "its own")
	wantSnapshot(t, d.snapshots, 9, "its own")
	wantSnapshot(t, other, 5, "another member's")
}

// starvedStore meets a shortage at every other call that Raft cannot do without.
type starvedStore struct {
	logStore
	calls int
}

func (s *starvedStore) starve(call func() error) error {
	s.calls++
	if s.calls%2 == 1 {
		return &fs.PathError{Op: "open", Err: syscall.EMFILE}
	}
	return call()
}

func (s *starvedStore) StoreLogs(entries []*raft.Log) error {
	return s.starve(func() error { return s.logStore.StoreLogs(entries) })
}

func (s *starvedStore) GetLog(index uint64, entry *raft.Log) error {
	return s.starve(func() error { return s.logStore.GetLog(index, entry) })
}

func (s *starvedStore) SetUint64(key []byte, value uint64) error {
	return s.starve(func() error { return s.logStore.SetUint64(key, value) })
}

func TestLogOutlastsAShortage(t *testing.T) {
	config := testConfig(t)
	d, err := openDisk(t.Context(), &config, func(err error) { t.Errorf("the member stopped: %v", err) })
	must(t, err)
	defer d.close()
	d.log.store = &starvedStore{logStore: d.log.store}
	var entry raft.Log
	must(t, d.log.SetUint64([]byte("term"), 3))
	must(t, d.log.StoreLogs(entries(1, 1, 3)))
	if must(t, d.log.GetLog(1, &entry)); entry.Term != 3 {
		t.Fatalf("the entry is %+v", entry)
	}
}

func TestRestoreStartsOverAfterAShortage(t *testing.T) {
	member := lead(t, entries(1, 2, 3), 0).member
	storeSnapshot(t, member.disk.snapshots, 10, snapshotAt(t, 10).String())
	must(t, member.stateMachine().Restore(io.NopCloser(iotest.ErrReader(syscall.ENOMEM))))
	if index := member.State().Index; index != 10 || member.Running().Err() != nil {
		t.Fatalf("the member is at %d, and its failure is %v", index, context.Cause(member.Running()))
	}
}
