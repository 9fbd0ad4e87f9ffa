package files

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/vfs"
)

// leftovers are the discarded files that a transient failure has kept on the disk.
type leftovers struct {
	exist atomic.Bool // so that asking takes no lock
	// mu is held while they are removed, so that whoever needs their space waits for it.
	mu    sync.Mutex
	names []string
}

// Discard removes a closed file that no manifest names. After a transient failure it
// returns nil, and RemoveLeftovers tries again. After any other the file is swept away
// before the first write after the next Open.
func (d *Dir) Discard(name string) error {
	if err := d.Remove(name); !vfs.IsTransient(err) {
		return err
	}
	l := &d.leftovers
	l.mu.Lock()
	l.names = append(l.names, name)
	l.exist.Store(true)
	l.mu.Unlock()
	if d.OnLeftover != nil {
		d.OnLeftover()
	}
	return nil
}

// HasLeftovers reports whether there is work for RemoveLeftovers.
func (d *Dir) HasLeftovers() bool { return d.leftovers.exist.Load() }

// RemoveLeftovers removes what Discard could not. It takes no lock if there is none.
func (d *Dir) RemoveLeftovers() {
	if !d.HasLeftovers() {
		return
	}
	l := &d.leftovers
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names = slices.DeleteFunc(l.names, func(name string) bool { return !vfs.IsTransient(d.Remove(name)) })
	l.exist.Store(len(l.names) > 0)
}
