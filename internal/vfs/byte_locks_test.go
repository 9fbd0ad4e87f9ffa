package vfs_test

import (
	"testing"

	"github.com/dreydb/drey/internal/vfs"
)

// openLocks is Folder.ByteLocks, or what another system has for it.
type openLocks func(folder vfs.Folder, side vfs.Side, model string) (vfs.ByteLocks, error)

const model = "model"

func (s sandbox) holder(open openLocks, side vfs.Side) (vfs.Folder, vfs.ByteLocks) {
	s.Helper()
	folder := s.openFolder()
	if side == vfs.Writer {
		s.ok(folder.Lock(false))
	}
	locks, err := open(folder, side, model)
	s.ok(err)
	return folder, locks
}

func (s sandbox) wantLocked(locks vfs.ByteLocks, start, end int64, want bool) {
	s.Helper()
	got, err := locks.Test(start, end)
	s.ok(err)
	if got != want {
		s.Errorf("a lock from %d up to %d: got %v, want %v", start, end, got, want)
	}
}

func (s sandbox) createEmpty(folder vfs.Folder, name string) {
	s.Helper()
	file, err := folder.Create(name, name)
	s.ok(err)
	s.ok(file.Close())
}

func (s sandbox) sidesSeeEachOther(open openLocks) {
	const far = 1 << 61
	writerFolder, writer := s.holder(open, vfs.Writer)
	firstFolder, first := s.holder(open, vfs.Follower)
	_, second := s.holder(open, vfs.Follower)

	s.ok(writer.Lock(far))
	s.wantLocked(first, far, far+1, true)
	s.wantLocked(first, far-9, far, false)
	s.wantLocked(first, far+1, far+9, false)
	s.ok(writer.Lock(far + 1))
	writer.Unlock(far)
	s.wantLocked(second, far, far+1, false)
	s.wantLocked(second, far, far+2, true)

	s.ok(first.Lock(0))
	s.ok(first.Lock(7))
	s.ok(second.Lock(7))
	s.wantLocked(writer, 0, 1, true)
	s.wantLocked(writer, 1, 7, false)
	s.ok(firstFolder.Close())
	s.wantLocked(writer, 0, 7, false)
	s.wantLocked(writer, 0, 8, true)
	second.Unlock(7)
	s.wantLocked(writer, 0, 8, false)

	s.ok(writerFolder.Close())
	s.wantLocked(second, far, far+2, false)
}

// followerComesFirst has the writer replace the model, as it does a manifest.
func (s sandbox) followerComesFirst(open openLocks) {
	s.createEmpty(s.openFolder(), model)
	folder, follower := s.holder(open, vfs.Follower)
	s.ok(follower.Lock(7))
	s.wantLocked(follower, 20, 30, false)
	names, err := folder.List()
	s.ok(err)
	if len(names) != 1 {
		s.Errorf("a follower has left %q in the folder", names)
	}

	writerFolder, writer := s.holder(open, vfs.Writer)
	s.createEmpty(writerFolder, "next")
	s.ok(writerFolder.Rename("next", model))
	s.wantLocked(writer, 7, 8, true)
	s.ok(writer.Lock(25))
	s.wantLocked(follower, 20, 30, true)
	s.wantLocked(writer, 7, 8, true)
	s.wantLocked(writer, 8, 9, false)
}

func TestEachSideSeesTheOthersByteLocks(t *testing.T) {
	onEveryDisk(t, func(s sandbox) { s.sidesSeeEachOther(vfs.Folder.ByteLocks) })
}

func TestAWriterSeesTheByteLocksOfAnEarlierFollower(t *testing.T) {
	onEveryDisk(t, func(s sandbox) { s.followerComesFirst(vfs.Folder.ByteLocks) })
}
