//go:build unix

package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func accessOf(t *testing.T, path string) string {
	info := storetest.Need(os.Stat(path))(t)
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d %v", stat.Uid, stat.Gid, info.Mode())
}

// wantOneAccess wants every file of a folder to have the same owner, group and mode.
func wantOneAccess(t *testing.T, dir, want string) {
	t.Helper()
	entries := storetest.Need(os.ReadDir(dir))(t)
	storetest.WantAtLeast(t, "files", len(entries), 3)
	for _, entry := range entries {
		storetest.WantEqual(t, entry.Name(), accessOf(t, filepath.Join(dir, entry.Name())), want)
	}
}

// handOver does what an operator's chmod would, and chown too if it may.
func handOver(t *testing.T, dir string) (access string) {
	for _, entry := range storetest.Need(os.ReadDir(dir))(t) {
		path := filepath.Join(dir, entry.Name())
		storetest.Must(t, os.Chmod(path, 0o664))
		if os.Geteuid() == 0 {
			storetest.Must(t, os.Chown(path, 1234, 5678))
		}
		access = accessOf(t, path)
	}
	return access
}

func TestNewFilesTakeTheManifestsOwnerGroupAndMode(t *testing.T) {
	dir, backup := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "backup")
	s := storetest.In(t, dir, drey.Options{EncryptionKey: storetest.SecretKey}, storetest.Manual)
	write := func() {
		storetest.Must(t, s.Put([]byte("large"), storetest.Noise(0, 100_000)))
		storetest.Must(t, errors.Join(s.Compact(t.Context()), s.Put([]byte("logged"), nil), s.Backup(t.Context(), backup)))
	}
	write()
	private := fmt.Sprintf("%d:%d -rw-------", os.Geteuid(), storetest.Need(os.Stat(dir))(t).Sys().(*syscall.Stat_t).Gid)
	wantOneAccess(t, dir, private)
	wantOneAccess(t, backup, private)

	shared := handOver(t, dir) // while the store is open
	handOver(t, backup)
	write()
	wantOneAccess(t, dir, shared)
	wantOneAccess(t, backup, shared)

	storetest.Must(t, errors.Join(s.Close(), drey.Rekey(dir, storetest.SecretKey, storetest.OtherKey)))
	s.Options.EncryptionKey = storetest.OtherKey
	wantOneAccess(t, dir, shared)
}
