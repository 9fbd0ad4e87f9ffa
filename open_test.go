package drey_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
)

func writeFiles(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		storetest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644)))
	}
}

func TestOpenCreatesMissingFolders(t *testing.T) {
	dir := filepath.Join(storetest.TempDir(t), "a", "b", "store")
	db := storetest.Need(drey.Open(dir, nil))(t)
	storetest.Put(t, db, "a=1")
	storetest.Must(t, db.Close())
	storetest.In(t, dir, drey.Options{}).WantRows("a=1")
}

func TestStoreStaysPutWhenTheWorkingFolderChanges(t *testing.T) {
	home, elsewhere := storetest.TempDir(t), storetest.TempDir(t)
	t.Chdir(home)
	db := storetest.Need(drey.Open("store", nil))(t)
	t.Chdir(elsewhere)
	storetest.Put(t, db, "a=1")
	storetest.Must(t, db.Close())
	storetest.In(t, filepath.Join(home, "store"), drey.Options{}).WantRows("a=1")
}

func TestForeignFolderIsRefusedAndUntouched(t *testing.T) {
	for _, name := range []string{"notes.txt", "photos/cat.jpg", "000001.log", "000001.sst", "MANIFEST", ".git/HEAD", manifest.Name} {
		dir := storetest.TempDir(t)
		writeFiles(t, dir, name)
		before := storetest.Fingerprint(t, dir)
		for _, options := range []*drey.Options{nil, {ReadOnly: true}} {
			storetest.WantMention(t, storetest.ErrorOf(drey.Open(dir, options)), filepath.Base(dir))
		}
		storetest.WantMention(t, drey.Rekey(dir, storetest.SecretKey, storetest.OtherKey), filepath.Base(dir))
		if name == manifest.Name {
			storetest.RemoveLock(dir)
		}
		storetest.WantUntouched(t, dir, before)
	}
}

func TestFileIsNotAStore(t *testing.T) {
	dir := storetest.TempDir(t)
	writeFiles(t, dir, "bolt.db")
	before := storetest.Fingerprint(t, dir)
	storetest.WantMention(t, storetest.ErrorOf(drey.Open(filepath.Join(dir, "bolt.db"), nil)), "bolt.db", "folder")
	storetest.WantUntouched(t, dir, before)
}

func TestLitterIsToleratedAndNeverRemoved(t *testing.T) {
	dir := storetest.TempDir(t)
	litter := []string{".DS_Store", "lost+found/1", "Thumbs.db", ".gitkeep"}
	later := []string{"notes.txt", "000001.log", "000002-0badcafe.table.bak", "copy of 000003-0badcafe.values"}
	writeFiles(t, dir, litter...)
	s := storetest.In(t, dir, drey.Options{})
	writeFiles(t, dir, later...)
	for range 2 {
		s.Reopen()
		storetest.Put(t, s, "a=1")
		s.MustCompact()
	}
	for _, name := range append(litter, later...) {
		storetest.WantEqual(t, "content", string(storetest.Need(os.ReadFile(filepath.Join(dir, name)))(t)), name)
	}
}

func TestStoreWithoutItsManifestIsNotStartedAfresh(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	s.Damaged = true
	storetest.Must(t, errors.Join(s.Close(), os.Remove(filepath.Join(s.Dir, manifest.Name))))
	before := storetest.Fingerprint(t, s.Dir)
	err := storetest.ErrorOf(drey.Open(s.Dir, nil))
	storetest.WantError(t, err, drey.ErrCorrupt)
	storetest.WantMention(t, err, manifest.Name)
	storetest.WantUntouched(t, s.Dir, before)
}

func TestBadOptionsAreRefusedAndCreateNothing(t *testing.T) {
	dir := filepath.Join(storetest.TempDir(t), "store")
	for _, c := range []struct {
		dir     string
		options drey.Options
		mention string
	}{
		{dir, drey.Options{Memory: 8<<20 - 1}, "8 MiB"},
		{dir, drey.Options{Memory: -1}, "8 MiB"},
		{dir, drey.Options{Compression: -1}, "Compression"},
		{dir, drey.Options{Compression: drey.BestCompression + 1}, "Compression"},
		{dir, drey.Options{EncryptionKey: storetest.SecretKey[:16]}, "32 bytes"},
		{dir, drey.Options{EncryptionKey: []byte{}}, "32 bytes"},
		{dir, drey.Options{InMemory: true}, "InMemory"},
		{dir, drey.Options{ReadOnly: true}, "no store"},
		{"", drey.Options{}, "dir"},
		{"", drey.Options{InMemory: true, ReadOnly: true}, "ReadOnly"},
	} {
		storetest.WantMention(t, storetest.ErrorOf(drey.Open(c.dir, &c.options)), c.mention)
		storetest.WantError(t, storetest.ErrorOf(os.Stat(dir)), fs.ErrNotExist)
	}
}

func TestReadOnlyRefusesWritesAndChangesNoFile(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	s.PutTTL("lapsed", 1)
	storetest.Must(t, s.Close())
	before := storetest.Fingerprint(t, s.Dir)
	s.Clock.Advance(1e9)
	s.Options.ReadOnly, s.Options.Preload = true, true
	s.Open()
	storetest.WantAllErrors(t, []error{
		s.Put([]byte("b"), nil), s.Delete([]byte("a")), s.Optimistic(drey.Tx.Clear), storetest.ErrorOf(s.Begin(drey.Write)), s.Compact(t.Context()),
	}, drey.ErrReadOnly)
	s.WantRows("a=1")
	wantChanges(t, storetest.Need(s.Watch(storetest.All))(t), "")
	storetest.Must(t, errors.Join(s.Sync(), s.Check(t.Context()), s.Close()))
	storetest.WantUntouched(t, s.Dir, before)
}

func TestOpeningAndReadingChangesNoFile(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	storetest.Must(t, s.Close())
	before := storetest.Fingerprint(t, s.Dir)
	s.Open()
	s.WantRows("a=1")
	storetest.Must(t, s.Close())
	storetest.WantUntouched(t, s.Dir, before)
}
