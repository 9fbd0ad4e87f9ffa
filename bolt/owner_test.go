//go:build unix

package bolt_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dreydb/drey/bolt"
)

type access struct {
	owner, group int
	mode         fs.FileMode
}

func accessOf(t *testing.T, path string) access {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return access{int(stat.Uid), int(stat.Gid), info.Mode().Perm()}
}

func expectFilesHave(t *testing.T, folder string, want access) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	expect(t, len(entries) > 0, true)
	for _, entry := range entries {
		expect(t, accessOf(t, filepath.Join(folder, entry.Name())), want)
	}
}

func TestAFolderTakesTheOwnerAndModeOfTheFileThatItReplaces(t *testing.T) {
	for _, content := range [][]byte{nil, copyOf(t, filled(t, "a=1"))} {
		path := newPath(t)
		must(t, errors.Join(os.WriteFile(path, content, 0o600), os.Chmod(path, 0o660)))
		_ = os.Chown(path, 1234, 5678) // Only root may, and the others still test the mode.
		file := accessOf(t, path)
		must(t, open(t, path, nil).Close())
		expect(t, accessOf(t, path), access{file.owner, file.group, 0o770})
		expectFilesHave(t, path, file)
	}
}

func TestANewDatabaseHasPrivateFiles(t *testing.T) {
	for _, options := range []*bolt.Options{nil, {OpenFile: os.OpenFile}} {
		path := newPath(t)
		db, err := bolt.Open(path, 0o666, options)
		must(t, err)
		must(t, db.Close())
		folder := accessOf(t, path)
		expectFilesHave(t, path, access{folder.owner, folder.group, 0o600})
	}
}

func TestTheOwnerCanCarryOnWithRootsConversion(t *testing.T) {
	path := newPath(t)
	must(t, os.WriteFile(path, copyOf(t, filled(t, "a=1")), 0o600))
	_ = os.Chown(path, 1234, 5678) // Only root may.
	file, looked := accessOf(t, path), false
	bolt.WhenFilled(t, func() {
		for _, folder := range []string{"", "lock", "partial"} {
			expect(t, accessOf(t, filepath.Join(path+".restoring", folder)), access{file.owner, file.group, 0o700})
		}
		expectFilesHave(t, path+".restoring/lock", file)
		looked = true
	})
	open(t, path, nil)
	expect(t, looked, true)
}

func TestAConversionGivesAwayNothingBehindALink(t *testing.T) {
	path, elsewhere := newPath(t), t.TempDir()
	must(t, errors.Join(os.WriteFile(path, nil, 0o666), os.Symlink(elsewhere, path+".restoring")))
	before := accessOf(t, elsewhere)
	if _, err := bolt.Open(path, 0o600, nil); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("Open gave %v", err)
	}
	expect(t, accessOf(t, elsewhere), before)
	expectOnly(t, elsewhere, "[]")
}
