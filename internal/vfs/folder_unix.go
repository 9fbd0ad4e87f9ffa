//go:build unix

package vfs

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const openDirFlags = unix.O_RDONLY | unix.O_DIRECTORY

// diskFolder makes every call relative to the directory's descriptor, as
// os.Root does. Unlike os.Root it can link from another folder, and it follows
// a symbolic link with which an operator has put a file on another disk.
//
// The same descriptor is locked and synced, so neither needs a free one.
type diskFolder struct {
	fd     int
	path   string
	locked bool
	// byteLocks is nil until ByteLocks.
	byteLocks ByteLocks
}

func (disk) OpenFolder(dir string) (Folder, error) {
	fd, err := openAt(unix.AT_FDCWD, dir, openDirFlags)
	if err != nil {
		return nil, pathError("open", dir, err)
	}
	return &diskFolder{fd: fd, path: dir}, nil
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = uninterrupted(func() (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, filePerm)
		return err
	})
	return fd, err
}

// call makes a system call about one name, and puts its path in the error.
func (d *diskFolder) call(op, name string, call func() error) error {
	if err := uninterrupted(call); err != nil {
		return pathError(op, filepath.Join(d.path, name), err)
	}
	return nil
}

func (d *diskFolder) open(name string, flags int) (*diskFile, error) {
	path := filepath.Join(d.path, name)
	fd, err := openAt(d.fd, name, flags)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return &diskFile{fd: fd, path: path}, nil
}

func asFile(f *diskFile, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d *diskFolder) Open(name string) (File, error) { return asFile(d.open(name, unix.O_RDONLY)) }

func (d *diskFolder) OpenReplaceable(name string) (File, error) { return d.Open(name) }

func (d *diskFolder) OpenWritable(name string) (File, error) {
	return asFile(d.open(name, unix.O_RDWR))
}

func (d *diskFolder) Create(name, model string) (File, error) {
	f, err := d.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	if err := d.copyAccess(f, model); err != nil {
		_ = f.Close()
		_ = d.Remove(name) // the error at hand is the one to report
		return nil, err
	}
	return f, nil
}

// copyAccess gives f the owner, group and mode of model. It leaves out what the
// process or the file system is not able to set.
func (d *diskFolder) copyAccess(f *diskFile, model string) error {
	want, err := d.stat(model)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	var have unix.Stat_t
	if err == nil {
		err = f.wrap("stat", uninterrupted(func() error { return unix.Fstat(f.fd, &have) }))
	}
	const unchanged, permissions = -1, 0o777
	// The owner goes last, since only the owner may change the others.
	if err == nil && have.Gid != want.Gid {
		err = f.ifPermitted("chown", func() error { return unix.Fchown(f.fd, unchanged, int(want.Gid)) })
	}
	if err == nil && have.Mode&permissions != want.Mode&permissions {
		err = f.ifPermitted("chmod", func() error { return unix.Fchmod(f.fd, uint32(want.Mode)&permissions) }) //nolint:unconvert // it has 16 bits on some systems
	}
	if err == nil && have.Uid != want.Uid {
		err = f.ifPermitted("chown", func() error { return unix.Fchown(f.fd, int(want.Uid), unchanged) })
	}
	return err
}

// ifPermitted ignores a refusal. EINVAL is that for an owner who has no number
// in the process's user namespace.
func (f *diskFile) ifPermitted(op string, call func() error) error {
	err := uninterrupted(call)
	if errors.Is(err, os.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return f.wrap(op, err)
}

func (d *diskFolder) stat(name string) (stat unix.Stat_t, err error) {
	err = d.call("stat", name, func() error { return unix.Fstatat(d.fd, name, &stat, 0) })
	return stat, err
}

func (d *diskFolder) Size(name string) (int64, error) {
	stat, err := d.stat(name)
	return stat.Size, err
}

func (d *diskFolder) Remove(name string) error {
	return d.call("remove", name, func() error { return unix.Unlinkat(d.fd, name, 0) })
}

func (d *diskFolder) Rename(from, to string) error {
	return d.call("rename "+from+" to", to, func() error { return unix.Renameat(d.fd, from, d.fd, to) })
}

func (d *diskFolder) Link(from Folder, name string) error {
	return d.call("link", name, func() error {
		source, ok := from.(*diskFolder)
		if !ok {
			return errors.ErrUnsupported
		}
		return unix.Linkat(source.fd, name, d.fd, name, 0)
	})
}

// List opens the directory again, since reading moves a descriptor's position.
func (d *diskFolder) List() ([]string, error) {
	dir, err := d.open(".", openDirFlags)
	if err != nil {
		return nil, err
	}
	return sortedNames(os.NewFile(uintptr(dir.fd), d.path))
}

func (d *diskFolder) Sync() error { return syncDirectory(d.fd, d.path) }

func (d *diskFolder) SyncParent() error {
	parent, err := d.open("..", openDirFlags)
	if err != nil {
		return err
	}
	defer parent.Close()
	return syncDirectory(parent.fd, parent.path)
}

func syncDirectory(fd int, path string) error {
	err := uninterrupted(func() error { return syncAll(fd) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // some network and FUSE file systems have no such operation
	}
	return pathError("sync", path, err)
}

// Lock uses flock, whose locks belong to a descriptor and not to a process,
// so two claims from one process conflict as well.
func (d *diskFolder) Lock(shared bool) error {
	how := unix.LOCK_EX
	if shared {
		how = unix.LOCK_SH
	}
	err := uninterrupted(func() error { return unix.Flock(d.fd, how|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	d.locked = d.locked || err == nil
	return pathError("lock", d.path, err)
}

// Close unlocks first, because a child process between fork and exec holds a
// copy of the descriptor, which would keep the lock alive.
func (d *diskFolder) Close() error {
	if d.byteLocks != nil {
		d.byteLocks.Close()
	}
	if d.locked {
		_ = unix.Flock(d.fd, unix.LOCK_UN) // closing unlocks too, if later
	}
	err := unix.Close(d.fd)
	d.fd, d.locked, d.byteLocks = closedFD, false, nil
	return pathError("close", d.path, err)
}
