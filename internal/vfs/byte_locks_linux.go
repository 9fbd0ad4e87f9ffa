package vfs

import "golang.org/x/sys/unix"

// directoryLocks are read locks on the directory itself, which belong to the folder's
// descriptor. Nobody can take a write lock on a directory, so they never conflict.
type directoryLocks struct{ folder *diskFolder }

func (d *diskFolder) ByteLocks(Side, string) (ByteLocks, error) {
	d.byteLocks = directoryLocks{d}
	return d.byteLocks, nil
}

func (l directoryLocks) Lock(offset int64) error {
	_, err := lockRange(l.folder.fd, unix.F_OFD_SETLK, unix.F_RDLCK, offset, offset+1)
	return pathError("lock", l.folder.path, err)
}

func (l directoryLocks) Unlock(offset int64) {
	_, _ = lockRange(l.folder.fd, unix.F_OFD_SETLK, unix.F_UNLCK, offset, offset+1) // or else it ends with Close
}

func (l directoryLocks) Test(start, end int64) (bool, error) {
	found, err := lockRange(l.folder.fd, unix.F_OFD_GETLK, unix.F_WRLCK, start, end)
	return err == nil && found != unix.F_UNLCK, pathError("test a lock on", l.folder.path, err)
}

// Close does not leave the locks to the descriptor, of which a child process has a copy
// between fork and exec. To the system an empty span means all.
func (l directoryLocks) Close() {
	_, _ = lockRange(l.folder.fd, unix.F_OFD_SETLK, unix.F_UNLCK, 0, 0)
}
