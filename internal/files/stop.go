package files

import (
	"errors"
	"fmt"

	"github.com/dreydb/drey/internal/vfs"
)

// ErrSyncFailed marks a failure after which nobody knows what a file holds. A
// second sync could succeed and still not write what the first one lost, so
// that file is never synced again.
//
// If the cause is transient, the same data may be written to a new file. Any
// other cause means a broken disk, and stops the folder.
var ErrSyncFailed = errors.New("drey: a write to the disk could not be made durable")

// SyncFailed marks err, if there is one, as ErrSyncFailed, and stops the folder
// unless err is transient.
func (d *Dir) SyncFailed(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%w: %w", ErrSyncFailed, err)
	if vfs.IsTransient(err) {
		return err
	}
	return d.Stop(err)
}

// Stop makes the folder take no more new files or syncs, and returns why.
func (d *Dir) Stop(err error) error {
	stopped := fmt.Errorf("%w; writing has stopped, so mend the disk and reopen the store", err)
	if d.stopped.CompareAndSwap(nil, &stopped) && d.OnStop != nil {
		d.OnStop(stopped)
	}
	return stopped
}

// Stopped returns why the folder takes no more new files or syncs, or nil.
func (d *Dir) Stopped() error {
	if err := d.stopped.Load(); err != nil {
		return *err
	}
	return nil
}
