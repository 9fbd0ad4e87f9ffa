package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// fileLocks are locks on LockName, past the first byte, which is Folder.Lock's.
//
// Windows can test a span only by locking it. So the writer's locks and tests are all
// exclusive, and those of followers all shared, and never conflict with each other.
type fileLocks struct {
	file   *os.File
	flags  uint32
	locked map[int64]struct{}
}

func (d *diskFolder) ByteLocks(side Side, _ string) (locks ByteLocks, err error) {
	d.byteLocks, err = d.lockFileLocks(side)
	return d.byteLocks, err
}

func (d *diskFolder) lockFileLocks(side Side) (ByteLocks, error) {
	standIn, err := eventName(d.resolved, "followers")
	if err != nil {
		return nil, err
	}
	if side == Follower {
		open := func() (ByteLocks, error) { return d.openLockFile(0) }
		return newLateLocks(open, func() (func(), error) { return holdEvent(standIn) })
	}
	locks, err := d.openLockFile(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if err != nil {
		return nil, err
	}
	standsIn := func() bool {
		held, _ := isEventHeld(standIn) // which fails only for a bad name
		return held
	}
	return newWaryLocks(locks, standsIn, func() {}), nil
}

func (d *diskFolder) openLockFile(flags uint32) (ByteLocks, error) {
	file, err := os.Open(d.join(LockName))
	if err != nil {
		return nil, d.fail("open", LockName, err)
	}
	return &fileLocks{file: file, flags: flags | windows.LOCKFILE_FAIL_IMMEDIATELY, locked: map[int64]struct{}{}}, nil
}

func lockSpan(start, end int64) (at *windows.Overlapped, sizeLow, sizeHigh uint32) {
	offset, size := uint64(start)+1, uint64(end-start)
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}, uint32(size), uint32(size >> 32)
}

func (l *fileLocks) lock(start, end int64) error {
	at, low, high := lockSpan(start, end)
	err := windows.LockFileEx(windows.Handle(l.file.Fd()), l.flags, 0, low, high, at)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		err = ErrLocked
	}
	return pathError("lock", l.file.Name(), err)
}

func (l *fileLocks) unlock(start, end int64) {
	at, low, high := lockSpan(start, end)
	_ = windows.UnlockFileEx(windows.Handle(l.file.Fd()), 0, low, high, at) // or else it ends with the file
}

func (l *fileLocks) Lock(offset int64) error {
	if err := l.lock(offset, offset+1); err != nil {
		return err
	}
	l.locked[offset] = struct{}{}
	return nil
}

func (l *fileLocks) Unlock(offset int64) {
	l.unlock(offset, offset+1)
	delete(l.locked, offset)
}

func (l *fileLocks) Test(start, end int64) (bool, error) {
	err := l.lock(start, end)
	if errors.Is(err, ErrLocked) {
		return true, nil
	}
	if err == nil {
		l.unlock(start, end)
	}
	return false, err
}

// Close unlocks first, because the system may be slow to release the locks of a closed handle.
func (l *fileLocks) Close() {
	for offset := range l.locked {
		l.Unlock(offset)
	}
	_ = l.file.Close() // read-only
}
