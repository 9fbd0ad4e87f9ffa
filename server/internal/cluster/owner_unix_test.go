//go:build unix

package cluster

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dreydb/drey/internal/manifest"
)

// wantAccess checks that top and all that it holds belong to the owner and group of
// model, and that the files have its mode.
func wantAccess(t *testing.T, top, model string, folderMode fs.FileMode) {
	t.Helper()
	like, err := os.Stat(model)
	must(t, err)
	must(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		mode := like.Mode()
		if info.IsDir() {
			mode = folderMode
		}
		got, want := info.Sys().(*syscall.Stat_t), like.Sys().(*syscall.Stat_t)
		if got.Uid != want.Uid || got.Gid != want.Gid || info.Mode().Perm() != mode {
			t.Errorf("%s has %d:%d %v, want %d:%d %v", path, got.Uid, got.Gid, info.Mode().Perm(), want.Uid, want.Gid, mode)
		}
		return nil
	}))
}

// If root ran a member once, its owner could otherwise neither remove a finished
// snapshot nor start beside an unfinished one.
func TestSnapshotsTakeTheOwnerAndModeOfTheLog(t *testing.T) {
	config := Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	folder, model := filepath.Join(config.Dir, "snapshots"), filepath.Join(config.Dir, "log", manifest.Name)
	d, err := openDisk(t.Context(), &config, nil)
	must(t, err)
	storeSnapshot(t, d.snapshots, 1, "private")
	wantAccess(t, folder, model, 0o700)
	must(t, d.close())

	must(t, os.RemoveAll(folder))
	_ = os.Chown(model, 1234, 5678) // Only root may, and the others still test the mode.
	d, err = openDisk(t.Context(), &config, nil)
	must(t, err)
	defer d.close()
	wantAccess(t, folder, model, 0o700)

	must(t, os.Chmod(model, 0o640))
	must(t, os.Chmod(folder, 0o750))
	storeSnapshot(t, d.snapshots, 2, "shared")
	unfinished, err := d.snapshots.Create(1, 3, 1, onlyLeader, 1, nil)
	must(t, err)
	defer func() { _ = unfinished.Cancel() }()
	wantAccess(t, folder, model, 0o750)
}
