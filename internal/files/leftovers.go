package files

import (
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/vfs"
)

// leftovers are the discarded files that a transient failure has kept on the disk.
type leftovers struct {
	exist atomic.Bool // so that asking takes no lock
	mu    sync.Mutex
	names []string
}

func (l *leftovers) add(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names = append(l.names, name)
	l.exist.Store(true)
}

func (l *leftovers) take() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	names, l.names = l.names, nil
	l.exist.Store(false)
	return names
}

// Discard removes a closed file that Create has made, and that no manifest names.
// After a transient failure RemoveLeftovers tries again. After any other the file is
// swept away before the first write after the next Open.
func (d *Dir) Discard(name string) {
	if vfs.IsTransient(d.Remove(name)) {
		d.leftovers.add(name)
	}
}

// RemoveLeftovers discards again what Discard could not, since its space may be needed.
// It costs next to nothing if there is none.
func (d *Dir) RemoveLeftovers() {
	if !d.leftovers.exist.Load() {
		return
	}
	for _, name := range d.leftovers.take() {
		d.Discard(name)
	}
}
