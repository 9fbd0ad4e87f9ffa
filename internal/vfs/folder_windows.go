package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// diskFolder holds the directory open, and Windows then lets nobody rename or
// remove it or any directory above it. Only a link on the way could still lead
// elsewhere, so every call uses the path as it was resolved at the start.
type diskFolder struct {
	handle         *os.Root
	path, resolved string
	lock           *diskLock // nil until Lock
	byteLocks      ByteLocks // nil until ByteLocks
}

func (disk) OpenFolder(dir string) (Folder, error) {
	handle, err := os.OpenRoot(dir)
	if err != nil {
		return nil, classify(err)
	}
	resolved, err := finalPath(handle)
	if err != nil {
		resolved = dir // some volumes cannot say, and those have no links
	}
	return &diskFolder{handle: handle, path: dir, resolved: resolved}, nil
}

func finalPath(root *os.Root) (string, error) {
	dir, err := root.Open(".")
	if err != nil {
		return "", err
	}
	defer dir.Close()
	name := make([]uint16, windows.MAX_LONG_PATH)
	_, err = windows.GetFinalPathNameByHandle(windows.Handle(dir.Fd()), &name[0], uint32(len(name)), 0)
	return windows.UTF16ToString(name), err
}

func (d *diskFolder) join(name string) string { return filepath.Join(d.resolved, name) }

// fail reports a failure under the path that the user gave.
func (d *diskFolder) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return pathError(op, filepath.Join(d.path, name), errors.Unwrap(err))
}

func (d *diskFolder) open(name string, flags int) (File, error) {
	var f *os.File
	err := patiently(isSharingViolation, func() (err error) {
		f, err = os.OpenFile(d.join(name), flags, filePerm)
		return err
	})
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return &diskFile{f, filepath.Join(d.path, name)}, nil
}

// Create needs no model, since a new file inherits the folder's permissions.
func (d *diskFolder) Create(name, _ string) (File, error) {
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
}

func (d *diskFolder) Open(name string) (File, error)         { return d.open(name, os.O_RDONLY) }
func (d *diskFolder) OpenWritable(name string) (File, error) { return d.open(name, os.O_RDWR) }

// OpenReplaceable goes through os.Root, which shares the right to delete.
func (d *diskFolder) OpenReplaceable(name string) (File, error) {
	var f *os.File
	err := patiently(isSharingViolation, func() (err error) {
		f, err = d.handle.Open(name)
		return err
	})
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return &diskFile{f, filepath.Join(d.path, name)}, nil
}

func (d *diskFolder) Size(name string) (int64, error) {
	info, err := os.Stat(d.join(name))
	if err != nil {
		return 0, d.fail("stat", name, err)
	}
	return info.Size(), nil
}

func (d *diskFolder) Remove(name string) error {
	return d.fail("remove", name, os.Remove(d.join(name)))
}

// Rename goes through os.Root, which can replace a file that OpenReplaceable has opened,
// on the file systems that allow that.
func (d *diskFolder) Rename(from, to string) error {
	return d.fail("rename "+from+" to", to, patiently(isInUse, func() error { return d.handle.Rename(from, to) }))
}

// patiently waits a moment for a file that is in use. A virus scanner may be
// holding the manifest, and a failure to replace that would stop the store.
func patiently(inUse func(error) bool, call func() error) error {
	return repeatWhile(inUse, 2*time.Second, call)
}

func isSharingViolation(err error) bool { return errors.Is(err, windows.ERROR_SHARING_VIOLATION) }

// isInUse knows the errors for moving an open file, and for replacing one.
func isInUse(err error) bool {
	return isSharingViolation(err) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

func (d *diskFolder) Link(from Folder, name string) error {
	source, ok := from.(*diskFolder)
	if !ok {
		return pathError("link", filepath.Join(d.path, name), errors.ErrUnsupported)
	}
	return d.fail("link", name, os.Link(source.join(name), d.join(name)))
}

func (d *diskFolder) List() ([]string, error) {
	dir, err := os.Open(d.resolved)
	if err != nil {
		return nil, d.fail("open", "", err)
	}
	return sortedNames(dir)
}

func (d *diskFolder) Sync() error { return d.fail("sync", "", syncDirectory(d.resolved)) }

func (d *diskFolder) SyncParent() error {
	return d.fail("sync", "..", syncDirectory(filepath.Dir(d.resolved)))
}

// syncDirectory flushes a handle to the directory, which must have write access.
func syncDirectory(dir string) error {
	f, err := os.OpenFile(dir, os.O_WRONLY|windows.O_FILE_FLAG_BACKUP_SEMANTICS, filePerm)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, windows.ERROR_INVALID_FUNCTION) || errors.Is(err, fs.ErrPermission) {
		return nil // not every file system or network share flushes directories
	}
	return err
}

func (d *diskFolder) Close() error {
	if d.byteLocks != nil {
		d.byteLocks.Close()
		d.byteLocks = nil
	}
	var err error
	if d.lock != nil {
		err = d.lock.Close()
	}
	return errors.Join(err, d.handle.Close())
}
