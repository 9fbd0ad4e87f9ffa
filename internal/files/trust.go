package files

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// defaultTrust keeps the promise of a minute, with room for a late timer.
const defaultTrust = 50 * time.Second

// trust limits how long a unit that has passed its checksum is read without
// another. A mapped page may be evicted and come back different, and a cached
// unit may be altered by whoever borrowed it. One timer forgets them all
// together, so a read never looks at the clock.
type trust struct {
	running atomic.Bool // the timer is set

	mu     sync.Mutex
	timer  *time.Timer
	mapped map[*Reader]struct{}
}

func (d *Dir) addMapped(r *Reader) {
	d.trust.mu.Lock()
	defer d.trust.mu.Unlock()
	if d.trust.mapped == nil {
		d.trust.mapped = map[*Reader]struct{}{}
	}
	d.trust.mapped[r] = struct{}{}
	d.startTimerLocked()
}

func (d *Dir) removeMapped(r *Reader) {
	d.trust.mu.Lock()
	defer d.trust.mu.Unlock()
	delete(d.trust.mapped, r)
}

// startTimer makes sure that what is trusted now will be forgotten in time.
func (d *Dir) startTimer() {
	if !d.trust.running.Load() {
		d.trust.mu.Lock()
		defer d.trust.mu.Unlock()
		d.startTimerLocked()
	}
}

func (d *Dir) startTimerLocked() {
	if !d.trust.running.Swap(true) {
		d.trust.timer = time.AfterFunc(cmp.Or(d.Limits.Trust, defaultTrust), d.forgetVerified)
	}
}

func (d *Dir) forgetVerified() {
	d.trust.mu.Lock()
	defer d.trust.mu.Unlock()
	d.trust.running.Store(false) // first, so that a unit cached meanwhile sets the timer
	d.cache.clear()
	d.Dictionaries.Sweep()
	for r := range d.trust.mapped {
		r.Verified.clear()
	}
	if len(d.trust.mapped) > 0 || d.Dictionaries.Bytes() > 0 {
		d.startTimerLocked()
	}
}

func (t *trust) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
	}
}

// Bitmap is a set of small numbers that is safe for concurrent use. Numbers
// beyond its size are never in it.
type Bitmap []atomic.Uint32

// Has reports whether n is in the set.
func (b Bitmap) Has(n int) bool {
	word := uint(n) / 32
	return word < uint(len(b)) && b[word].Load()&(1<<(uint(n)%32)) != 0
}

// Add puts n in the set.
func (b Bitmap) Add(n int) {
	if word := uint(n) / 32; word < uint(len(b)) {
		b[word].Or(1 << (uint(n) % 32))
	}
}

// clear goes from the top down. A table finds its blocks through later units,
// which so are verified again before any block is.
func (b Bitmap) clear() {
	for i := len(b) - 1; i >= 0; i-- {
		if b[i].Load() != 0 {
			b[i].Store(0)
		}
	}
}

func (b Bitmap) bytes() int64 { return 4 * int64(len(b)) }
