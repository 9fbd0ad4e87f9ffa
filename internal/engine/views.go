package engine

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/tree"
)

// A view is the whole store after one commit. It never changes.
type view struct {
	seq    uint64 // counts commits since Open
	active memtable.Snapshot
	*base
}

// A base is the part of a view that only flushes and merges change.
type base struct {
	number uint64 // counts bases since Open
	frozen memtable.Snapshot
	tables *tree.Listing
}

func (b *base) tree() *tree.Tree { return b.tables.Tree() }

func (v *view) expiring() bool { return v.active.Expiring || v.frozen.Expiring || v.tables.Expiring }

// views publishes views, and knows which are in use.
//
// A transaction claims a slot by storing a view in it, and then checks that
// the view is still current. Whoever deletes files replaces the views first
// and looks at the slots after. So either the transaction sees the new view
// and tries again, or its old one is seen. Readers share no counter and no
// cache line.
type views struct {
	// visible has every durable commit. latest has those that are still on
	// their way to the disk too, and is what writers build on.
	visible, latest atomic.Pointer[view]
	slots           slotBlock

	mu sync.Mutex // held to replace either view
}

// A slot is a Txn, made when it is first needed and then reused for ever.
type slotBlock struct {
	txns [64]atomic.Pointer[Txn]
	next atomic.Pointer[slotBlock]
}

// pin claims a slot for the view that from points to.
func (e *Engine) pin(from *atomic.Pointer[view]) *Txn {
	v := from.Load()
	t := e.claim(v)
	for current := from.Load(); current != v; current = from.Load() {
		v = current
		t.pinned.Store(v)
	}
	t.view = v
	return t
}

func (e *Engine) claim(v *view) *Txn {
	const tries = 16 // in each block; few enough to pass quickly over full ones
	// The address of the stack tells goroutines apart, so each tends to find
	// the slot that it used last free, and in its own cache.
	var onStack byte
	start := uint(uint64(uintptr(unsafe.Pointer(&onStack))>>11) * 0x9E3779B97F4A7C15 >> 58)
	for block := &e.views.slots; ; block, start = block.next.Load(), start+tries {
		for i := range uint(tries) {
			slot := &block.txns[(start+i)%uint(len(block.txns))]
			if slot.Load() == nil {
				slot.CompareAndSwap(nil, &Txn{engine: e})
			}
			if t := slot.Load(); t.pinned.Load() == nil && t.pinned.CompareAndSwap(nil, v) {
				return t
			}
		}
		if block.next.Load() == nil {
			block.next.CompareAndSwap(nil, new(slotBlock))
		}
	}
}

// inUse yields each claimed slot, and its view. Only the atomic fields of the
// Txn may be read.
func (vs *views) inUse(yield func(*Txn, *view) bool) {
	for block := &vs.slots; block != nil; block = block.next.Load() {
		for i := range block.txns {
			if t := block.txns[i].Load(); t != nil {
				if v := t.pinned.Load(); v != nil && !yield(t, v) {
					return
				}
			}
		}
	}
}

// sequence makes a commit part of the latest view, and of the visible one too
// if it is not to wait for the disk.
func (vs *views) sequence(active memtable.Snapshot, visible bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	old := vs.latest.Load()
	v := &view{seq: old.seq + 1, active: active, base: old.base}
	if vs.latest.Store(v); visible {
		vs.visible.Store(v)
	}
}

// publish shows readers the commits of a view that was once the latest.
func (vs *views) publish(v *view) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	current := vs.visible.Load()
	if v.seq <= current.seq {
		return
	}
	if v.base != current.base {
		v = &view{seq: v.seq, active: v.active, base: current.base}
	}
	vs.visible.Store(v)
}

// rebase changes both views in the same way, and returns the new base's number.
func (vs *views) rebase(change func(*view)) uint64 {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	latest, visible, next := *vs.latest.Load(), *vs.visible.Load(), *vs.latest.Load().base
	next.number++
	scratch := next
	latest.base, visible.base = &next, &scratch
	change(&latest)
	change(&visible)
	visible.base = &next
	vs.latest.Store(&latest)
	vs.visible.Store(&visible)
	return next.number
}
