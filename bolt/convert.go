package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/hostfs"
)

// A conversion holds the lock of one path's work folder.
type conversion struct {
	path string
	work *hostfs.Folder
	lock *drey.DB
}

// convert replaces the file at path with a store, or finishes doing so. If the
// file is empty and isNew is set, the store's files are private. It returns nil
// or errChanged when the path needs another look.
func convert(path string, isNew bool) error {
	c, err := beginConversion(path)
	if err != nil {
		return err
	}
	defer c.end()
	file, err := findFile(path, os.O_RDONLY)
	if errors.Is(err, errChanged) {
		return c.install() // A crash may have left only this step.
	} else if err != nil {
		return err
	}
	defer file.Close()
	switch {
	case file.isEmpty() && conversionIsUnfinished(path):
		// The program has created the file since a crash, and ready has the data.
		err = removeFile(file)
	case file.isEmpty() || file.isCopy():
		err = c.replace(file, isNew)
	default:
		err = errChanged
	}
	if err != nil {
		return err
	}
	return c.install()
}

// beginConversion gives drey.ErrLocked while another Open is converting the file.
func beginConversion(path string) (*conversion, error) {
	c := &conversion{path: path}
	// An Open that has finished may be removing the work folder just now.
	wasRemoved := func(err error) bool { return errors.Is(err, fs.ErrNotExist) }
	err := retryWhile(wasRemoved, func() error {
		err := c.takeLock()
		if err != nil && (isFolder(path) || !isFolder(parentOf(path))) {
			return errChanged
		}
		return err
	})
	return c, err
}

func (c *conversion) takeLock() (err error) {
	c.work, err = openWorkFolder(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		c.work, err = makeWorkFolder(c.path)
	}
	if err != nil {
		return err
	}
	c.lock, err = drey.Open(below(c.work.Name(), lockName), nil)
	if err == nil && !c.work.IsAtPath() {
		err = errors.Join(errChanged, c.lock.Close())
	}
	if err != nil {
		c.work.Close()
		return err
	}
	// If root is killed from here on, the file's owner must be able to take the lock.
	if info, err := os.Stat(c.path); err == nil && !info.IsDir() {
		_ = c.setAccess(lockName, info, storeFileMode(info.Mode())) // This Open can do without.
	}
	return nil
}

// end releases the lock and removes the work folder, unless ready is still in it.
// It ignores errors, because the lock holds no data and what stays is only litter.
func (c *conversion) end() {
	// The lock goes while it is held, or one Open could take it and a second make
	// another. Windows removes no open file, which rules that out as well.
	if runtime.GOOS == "windows" {
		_ = c.lock.Close()
	}
	_ = c.work.RemoveAll(lockName)
	_ = c.lock.Close()
	_ = c.work.CloseAndRemoveIfEmpty()
}

// replace builds ready from file, and removes file. If it fails, file stays and
// ready does not.
func (c *conversion) replace(file *foundFile, isNew bool) error {
	err := c.build(file, isNew)
	if !file.isUnchanged() {
		err = errChanged // Whether it could be read no longer matters.
	}
	if err == nil {
		err = removeFile(file)
	}
	if err != nil {
		_ = c.discard() // The next conversion tries again.
	}
	return err
}

// testHookFilled is called when a conversion has read its file.
var testHookFilled = func() {}

// build makes ready a durable store with the data, the owner and the mode of file.
func (c *conversion) build(file *foundFile, isNew bool) error {
	partial, fileMode := below(c.work.Name(), partialName), storeFileMode(file.info.Mode())
	if isNew && file.isEmpty() {
		fileMode = 0o600
	}
	return inOrder(
		c.discard,
		func() error { return c.work.Mkdir(partialName, 0o700) },
		// This lets the file's owner remove the folder if root is killed while filling it.
		func() error { return c.work.SetAccess(partialName, file.info, 0o700) },
		func() error { defer testHookFilled(); return fill(partial, file) },
		func() error { return c.setAccess(partialName, file.info, fileMode) },
		func() error { return c.work.Rename(partialName, readyName) },
		func() error { return hostfs.SyncFolder(c.work.Name()) },
		func() error { return hostfs.SyncFolder(parentOf(c.path)) },
	)
}

// discard removes partial and ready. It renames ready first, so that a crash
// cannot leave a part of a store under that name.
func (c *conversion) discard() error {
	if err := c.work.RemoveAll(partialName); err != nil {
		return err
	}
	if err := c.work.Rename(readyName, partialName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.work.RemoveAll(partialName)
}

// install moves ready, if it is there, to the path, if that is free.
func (c *conversion) install() error {
	err := retryWhile(isInUse, func() error {
		if _, err := os.Stat(c.path); err == nil || !c.work.IsAtPath() || !conversionIsUnfinished(c.path) {
			return errChanged
		}
		return os.Rename(below(c.work.Name(), readyName), c.path)
	})
	if errors.Is(err, syscall.ENOTDIR) { // Another Open's OpenFile has created a file there.
		return errChanged
	} else if err != nil {
		return err
	}
	return hostfs.SyncFolder(parentOf(c.path))
}

// removeFile closes and removes file, unless its path now leads to other data.
func removeFile(file *foundFile) error {
	if runtime.GOOS == "windows" { // Elsewhere, an open file keeps its identity from being reused.
		file.Close()
	}
	return retryWhile(isInUse, func() error {
		if !file.isUnchanged() {
			return errChanged
		}
		// Unlike os.Remove, this spares a folder.
		if err := syscall.Unlink(file.Name()); err != nil {
			return fmt.Errorf("bolt: replacing %s with a folder: %w", file.Name(), err)
		}
		return nil
	})
}

// setAccess gives a store in the work folder the owner and group of the file that
// is replaced. Its folder follows that file's mode, and its files get fileMode.
func (c *conversion) setAccess(store string, replaced fs.FileInfo, fileMode fs.FileMode) error {
	folder, err := c.work.OpenFolder(store)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.SetStoreAccess(replaced, fileMode); err != nil {
		return err
	}
	return folder.SetAccess(".", replaced, hostfs.FolderMode(replaced.Mode()))
}

// storeFileMode is a file's mode, but lets the owner write and nobody execute.
func storeFileMode(file fs.FileMode) fs.FileMode { return 0o600 | file&0o066 }

// inOrder takes steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
