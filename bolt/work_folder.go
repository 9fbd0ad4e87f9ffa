package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/dreydb/drey/internal/hostfs"
)

// No system call replaces a file with a folder, so a copy or an empty file at
// PATH is converted in a work folder beside it:
//
//	PATH.restoring/lock      an empty store, open for as long as anyone works here
//	PATH.restoring/partial   the store, while it is being filled
//	PATH.restoring/ready     the store, complete and durable
//
// The file goes only once ready is there, and ready then takes its name. After
// a crash either the file or ready has the data, and the next Open carries on.
const (
	workSuffix  = ".restoring"
	lockName    = "lock"
	partialName = "partial"
	readyName   = "ready"
)

// conversionIsUnfinished reports whether the data that belongs at path may be beside it.
func conversionIsUnfinished(path string) bool { return isFolder(below(path+workSuffix, readyName)) }

// makeWorkFolder makes a work folder that the owner of the file at path may use.
func makeWorkFolder(path string) (*hostfs.Folder, error) {
	if err := os.Mkdir(path+workSuffix, 0o700); errors.Is(err, fs.ErrExist) {
		return openWorkFolder(path)
	} else if err != nil {
		return nil, &fs.PathError{Op: "replace with a folder", Path: path, Err: errors.Unwrap(err)}
	}
	work, err := openWorkFolder(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		_ = work.SetAccess(".", info, hostfs.FolderMode(info.Mode())) // This Open can do without.
	}
	return work, nil
}

// openWorkFolder refuses a link, through which root could be led to give away
// or remove files elsewhere.
func openWorkFolder(path string) (*hostfs.Folder, error) {
	work, err := hostfs.OpenFolder(path + workSuffix)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(work.Name())
	switch {
	case err != nil:
	case !info.IsDir():
		err = fmt.Errorf("bolt: %s is a link, and Open needs that name for a folder; remove it", work.Name())
	case !os.SameFile(info, work.Info()):
		err = errChanged
	default:
		return work, nil
	}
	work.Close()
	return nil, err
}

// removeWorkFolder removes what racing conversions of path can leave: a lock.
// The caller has the store at path open, so nobody has any more use for it.
func removeWorkFolder(path string) {
	if work, err := openWorkFolder(path); err == nil {
		_ = work.RemoveAll(lockName)
		_ = work.CloseAndRemoveIfEmpty()
	}
}
