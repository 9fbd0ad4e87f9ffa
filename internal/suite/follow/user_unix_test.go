//go:build unix

package follow

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func becomeUser(id int) error {
	if id == 0 {
		return nil
	}
	if err := syscall.Setgid(id); err != nil {
		return err
	}
	return syscall.Setuid(id)
}

func TestAFollowerNeedsOnlyPermissionToRead(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	t.Parallel()
	const nobody = 65534
	bank := newBank(t, nil)
	for _, path := range storetest.Need(filepath.Glob(filepath.Join(bank.Dir, "*")))(t) {
		storetest.Must(t, os.Chmod(path, 0o644))
	}
	for _, path := range []string{bank.Dir, filepath.Dir(bank.Dir), filepath.Dir(filepath.Dir(bank.Dir))} {
		storetest.Must(t, os.Chmod(path, 0o755))
	}
	bank.Follow, bank.User = true, nobody
	auditor := start(t, bank)
	storetest.WantEqual(t, "transfers", auditor.audit(), 0)

	writer, random := storetest.In(t, bank.Dir, drey.Options{}, busy), rand.New(rand.NewPCG(1, 1))
	for range 20 {
		storetest.Need(transfer(writer.DB, random))(t)
	}
	writer.MustCompact()
	storetest.WantEqual(t, "transfers", auditor.audit(), 20)
	auditor.finish()
}

func TestAFollowerStaysWithItsFolder(t *testing.T) {
	t.Parallel()
	writer := storetest.OnDisk(t, drey.Options{})
	follower := storetest.In(t, writer.Dir, drey.Options{Follow: true})
	storetest.Must(t, os.Rename(writer.Dir, writer.Dir+".old"))
	storetest.Put(t, storetest.In(t, writer.Dir, drey.Options{}), "stranger=1")
	storetest.Put(t, writer, "a=1")
	writer.MustCompact()
	storetest.Must(t, follower.Sync())
	follower.WantRows("a=1")
}
