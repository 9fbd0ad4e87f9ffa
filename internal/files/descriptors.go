package files

import (
	"sync"

	"github.com/dreydb/drey/internal/vfs"
)

// descriptors keeps the most recently read unmapped files open.
type descriptors struct {
	mu    sync.Mutex
	open  map[*Reader]*descriptor
	clock uint64
}

type descriptor struct {
	file     vfs.File
	users    int // the list counts as one; the last to leave closes the file
	lastUsed uint64
}

func (ds *descriptors) acquire(r *Reader) (*descriptor, error) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.open[r]
	if d == nil {
		if len(ds.open) >= r.dir.Limits.Descriptors {
			ds.drop(ds.leastRecent())
		}
		file, err := r.dir.Open(r.name)
		if err != nil {
			return nil, err
		}
		if ds.open == nil {
			ds.open = make(map[*Reader]*descriptor)
		}
		d = &descriptor{file: file, users: 1}
		ds.open[r] = d
	}
	ds.clock++
	d.users, d.lastUsed = d.users+1, ds.clock
	return d, nil
}

func (ds *descriptors) release(d *descriptor) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d.leave()
}

func (ds *descriptors) forget(r *Reader) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.drop(r)
}

func (ds *descriptors) leastRecent() (oldest *Reader) {
	for r, d := range ds.open {
		if oldest == nil || d.lastUsed < ds.open[oldest].lastUsed {
			oldest = r
		}
	}
	return oldest
}

func (ds *descriptors) drop(r *Reader) {
	if d := ds.open[r]; d != nil {
		delete(ds.open, r)
		d.leave()
	}
}

func (d *descriptor) leave() {
	d.users--
	if d.users == 0 {
		_ = d.file.Close() // read-only
	}
}
