package crashtest

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// strangerFiles is another closed store, by the names of its files. It is made
// before any run, since it draws identities.
var strangerFiles = sync.OnceValue(func() map[string][]byte {
	disk := faulty.New(faulty.Options{})
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	store, err := engine.Open(storePath, newScenario(0).config(disk, nil))
	must(err)
	txn, err := store.Begin(engine.Write)
	must(err)
	must(errors.Join(txn.Put(keyNames[0], make([]byte, 2*rideBytes), row.Never), txn.Commit(), store.Close()))
	names, err := disk.List(storePath)
	must(err)
	contents := map[string][]byte{}
	for _, name := range names {
		contents[name], err = disk.ReadFile(path.Join(storePath, name))
		must(err)
	}
	return contents
})

func aside(dir string) string { return dir + ".aside" }

// displace renames a folder aside, and durably gives its path to the stranger.
func displace(disk *faulty.Disk, dir string) error {
	err := errors.Join(disk.Rename(dir, aside(dir)), disk.MakeDir(dir))
	for name, data := range strangerFiles() {
		err = errors.Join(err, disk.WriteFile(path.Join(dir, name), data))
	}
	return errors.Join(err, disk.SyncDir(path.Dir(dir)))
}

// moveBack undoes displace, and fails if the stranger has been touched.
func moveBack(disk *faulty.Disk, dir string) error {
	names, err := disk.List(dir)
	if len(names) != len(strangerFiles()) {
		err = errors.Join(err, fmt.Errorf("the store that was moved to %s now has the files %q", dir, names))
	}
	for _, name := range names {
		data, readErr := disk.ReadFile(path.Join(dir, name))
		if want, ok := strangerFiles()[name]; !ok || !bytes.Equal(data, want) {
			err = errors.Join(err, fmt.Errorf("%s has changed in the store that was moved to %s", name, dir))
		}
		err = errors.Join(err, readErr, disk.RemoveFile(path.Join(dir, name)))
	}
	return errors.Join(err, disk.Remove(dir), disk.Rename(aside(dir), dir), disk.SyncDir(path.Dir(dir)))
}

// asOperator does something to the disk that is not crashed or failed halfway.
func (r *run) asOperator(do func(*faulty.Disk, string) error) error {
	r.disk.SetHook(nil)
	defer r.disk.SetHook(r.hook)
	return do(r.disk, storePath)
}

// swapFolder goes on using the store while a stranger has its path, and then
// closes it. Windows would refuse the rename.
func (r *run) swapFolder() error {
	if r.windows {
		return nil
	}
	if err := r.asOperator(displace); err != nil {
		return err
	}
	r.displaced = true
	return inOrder(r.committing(r.anyChanges()...), pick(r.random, r.work, r.pause, r.compact, r.check, r.read), r.smallCommit, r.close)
}

// comeBack gives the closed store its path again, if a stranger has that.
func (r *run) comeBack() error {
	if !r.displaced {
		return nil
	}
	r.displaced = false
	return r.asOperator(moveBack)
}
