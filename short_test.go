package drey_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// carry leaves an open store with a=1 in a table, and b=2 in the manifest.
func carry(t *testing.T, s *storetest.Store) *storetest.Store {
	t.Helper()
	storetest.Put(t, s, "a=1")
	s.Reopen()
	storetest.Put(t, s, "b=2")
	storetest.WantEqual(t, "files", len(s.Paths("")), 2)
	return s
}

func TestOpenPutCloseSyncsOneFile(t *testing.T) {
	const commands = 300
	s := carry(t, storetest.InMemory(t, drey.Options{}, storetest.Manual))
	before := s.Disk.Syncs.Load()
	for i := range commands {
		s.Reopen()
		storetest.Must(t, s.Put(storetest.Numbered(i), storetest.Noise(i, 100)))
	}
	s.Reopen()
	storetest.WantAtMost(t, "syncs of files", s.Disk.Syncs.Load()-before, commands*11/10)
	storetest.WantAtMost(t, "the manifest", s.FileBytes(manifest.Name), 10<<10)
	storetest.Must(t, errors.Join(s.Delete([]byte("a")), s.Delete([]byte("b"))))
	s.WantNumbered(commands, 100)
}

func TestCarriedRowsReachEveryCopy(t *testing.T) {
	s := carry(t, storetest.OnDisk(t, drey.Options{EncryptionKey: storetest.SecretKey}))
	s.Reopen()
	backup, checkpoint, salvaged := storetest.TempDir(t), storetest.TempDir(t), storetest.TempDir(t)
	storetest.Must(t, errors.Join(s.Backup(t.Context(), backup), s.Checkpoint(checkpoint), s.Close()))
	storetest.Need(drey.Salvage(t.Context(), s.Dir, salvaged, &s.Options))(t)
	for _, dir := range []string{backup, checkpoint, salvaged} {
		storetest.In(t, dir, s.Options).WantRows("a=1 b=2")
	}
	key := storetest.Noise(1, len(storetest.SecretKey))
	storetest.Must(t, drey.Rekey(s.Dir, storetest.SecretKey, key))
	s.Options.EncryptionKey, s.Options.ReadOnly = key, true
	s.Open()
	s.WantRows("a=1 b=2")
}

func TestACarriedCommitEndsABackup(t *testing.T) {
	s, dir := carry(t, storetest.OnDisk(t, drey.Options{})), storetest.TempDir(t)
	storetest.Must(t, s.Backup(t.Context(), dir))
	backup := storetest.In(t, dir, drey.Options{})
	storetest.Put(t, backup, "c=3")
	storetest.Must(t, backup.Close())
	storetest.WantMention(t, s.Backup(t.Context(), dir), "written to since")
}

func TestCloseRestoresAManifestThatCarriedACommit(t *testing.T) {
	s := carry(t, storetest.OnDisk(t, drey.Options{}))
	storetest.Must(t, os.Remove(filepath.Join(s.Dir, manifest.Name)))
	s.Reopen()
	s.WantRows("a=1 b=2")
}

func TestAnIdleStoreFlushesCarriedRows(t *testing.T) {
	s := carry(t, storetest.InMemory(t, drey.Options{}, storetest.Manual))
	s.Reopen()
	s.Settle()
	storetest.WantEqual(t, "flushes", s.Stats().Flushes, 1)
	s.WantRows("a=1 b=2")
}

func TestADeleteThatFreesMuchIsFlushedAtClose(t *testing.T) {
	key := []byte("large")
	for name, remove := range map[string]func(drey.Tx) error{
		"key":   func(tx drey.Tx) error { return tx.Delete(key) },
		"range": func(tx drey.Tx) error { return tx.DeleteRange(drey.Prefix(key)) },
	} {
		s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
		storetest.Must(t, s.Put(key, storetest.Noise(1, 1<<20)))
		s.Reopen()
		storetest.Must(t, errors.Join(s.Update(remove), s.Close()))
		storetest.WantEqual(t, "flushes after deleting a "+name, s.Stats().Flushes, 1)
	}
}

// A kill before the rename leaves the mark in a store that is closed and carries nothing.
func TestAMarkThatCannotBeRemovedRefusesNoCommit(t *testing.T) {
	for _, refusal := range []error{vfs.ErrShortage, os.ErrPermission} {
		disk := faulty.New(faulty.Options{})
		s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
		storetest.Put(t, s, "a=1")
		storetest.Must(t, s.Close())
		mark := files.Ref{}.Name(files.Reserve)
		storetest.Must(t, storetest.Need(disk.Create(filepath.Join(s.Dir, mark)))(t).Close())
		disk.SetHook(func(op faulty.Op) error {
			return storetest.Unless(op.Kind != faulty.Remove || filepath.Base(op.Path) != mark, refusal)
		})
		s.Open()
		storetest.Put(t, s, "b=2")
		s.Reopen()
		s.WantRows("a=1 b=2")
	}
}
