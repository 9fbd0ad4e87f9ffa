package engine

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/memtable"
)

// slots knows which views are in use, at a cost that does not depend on how many
// transactions are open.
//
// There are a few slots for each processor, and each has a Txn that is claimed by
// storing a view in it. Such a transaction takes no lock, and shares no counter and
// no cache line. One that finds its slots all taken parks the Txn of one of them, and
// puts another in its place. A parked transaction goes on as before, but the slot
// keeps only a count of what it pins. So transactions that stay open move out of
// the way of short ones, and nothing ever visits them one by one.
type slots struct {
	all []slot // a power of two of them
	// spare has the Txns that were parked and have ended.
	spare  sync.Pool
	engine *Engine
	// clock is apart, so that its timer keeps no closed store in memory.
	clock *coarseClock
}

type slot struct {
	// txn is made when it is first needed, and replaced only under mu.
	txn atomic.Pointer[Txn]
	// heldBytes is the sum over txn and those that are parked here.
	heldBytes atomic.Int64

	mu sync.Mutex
	// parked counts the parked transactions by what they pin.
	parked map[pin]int
	byAge  parkedList

	_ [16]byte // fills the cache line
}

// A pin is what a transaction keeps from being freed. The views of all the commits
// between two edits of the manifest come to a few pins.
type pin struct {
	version   uint64
	memtables [2]*memtable.Table
	internal  bool
}

// parkedView takes the place of the view in a Txn that is parked or spare, so that
// nobody who once found it in a slot can claim it.
var parkedView = new(view)

// slotTries is how many slots a transaction tries before it parks another.
const slotTries = 8

func (ss *slots) start(e *Engine) {
	ss.engine, ss.clock = e, &coarseClock{origin: time.Now()}
	ss.all = make([]slot, max(64, 1<<bits.Len(uint(slotTries*runtime.GOMAXPROCS(0)-1))))
}

// claim returns a Txn that pins v.
func (ss *slots) claim(v *view) *Txn {
	// The address of the stack tells goroutines apart, so each tends to find
	// the slot that it used last free, and in its own cache.
	var onStack byte
	start := uint(uint64(uintptr(unsafe.Pointer(&onStack))>>11) * 0x9E3779B97F4A7C15 >> 48)
	now := ss.clock.now()
	for i := range uint(slotTries) {
		s := ss.at(start + i)
		t := s.txn.Load()
		if t == nil {
			return ss.take(s, v, now)
		}
		if t.tryClaim(v, now) {
			return t
		}
	}
	// The choice is random so that two busy goroutines do not go on parking each other.
	return ss.take(ss.at(start+rand.UintN(slotTries)), v, now)
}

func (ss *slots) at(i uint) *slot { return &ss.all[i&uint(len(ss.all)-1)] }

func (t *Txn) tryClaim(v *view, now int64) bool {
	if t.pinned.Load() != nil {
		return false
	}
	t.stamp(now)
	return t.pinned.CompareAndSwap(nil, v)
}

// take claims a slot for v, and parks whichever transaction has it.
func (ss *slots) take(s *slot, v *view, now int64) *Txn {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.txn.Load()
	for old != nil && !s.tryPark(old) {
		if old.tryClaim(v, now) {
			return old
		}
	}
	var t *Txn
	if old != nil {
		t, _ = ss.spare.Get().(*Txn)
	}
	if t == nil {
		t = ss.newTxn()
	}
	t.slot, t.heldBytes.sum = s, &s.heldBytes
	t.stamp(now)
	t.pinned.Store(v)
	s.txn.Store(t)
	return t
}

func (ss *slots) newTxn() *Txn {
	t := &Txn{engine: ss.engine}
	if ss.engine.config.CheckBytes {
		t.loans = new(lend.Loans)
	}
	return t
}

// tryPark fails if t is free, or has just changed its view. It needs mu.
func (s *slot) tryPark(t *Txn) bool {
	v := t.pinned.Load()
	if v == nil || !t.pinned.CompareAndSwap(v, parkedView) {
		return false
	}
	s.count(t, v)
	s.byAge.add(t)
	return true
}

// count adds a parked transaction to the counts. It needs mu.
func (s *slot) count(t *Txn, v *view) {
	if s.parked == nil {
		s.parked = map[pin]int{}
	}
	t.parkedPin = t.pinOf(v)
	s.parked[t.parkedPin]++
}

func (t *Txn) pinOf(v *view) pin { return pin{v.version.Number, v.memtables(), t.internal.Load()} }

// repin makes a claimed Txn pin v. If that is nil, the Txn is free for another user.
func (t *Txn) repin(v *view) {
	if old := t.pinned.Load(); old == parkedView || !t.pinned.CompareAndSwap(old, v) {
		t.repinParked(v)
	}
}

func (t *Txn) repinParked(v *view) {
	s := t.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked[t.parkedPin]--
	if s.parked[t.parkedPin] == 0 {
		delete(s.parked, t.parkedPin)
	}
	if v != nil {
		s.count(t, v)
		return
	}
	t.parkedPin = pin{}
	s.byAge.remove(t)
	t.engine.views.slots.spare.Put(t)
}

// inUse yields what is pinned, and by how many transactions. A pin may come more than
// once. The loop's body runs under a slot's lock, so it must be brief and pin nothing.
func (ss *slots) inUse(yield func(pin, int) bool) {
	for i := range ss.all {
		if s := &ss.all[i]; s.txn.Load() != nil && !s.inUse(yield) {
			return
		}
	}
}

func (s *slot) inUse(yield func(pin, int) bool) (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p, count := range s.parked {
		if !yield(p, count) {
			return false
		}
	}
	t := s.txn.Load()
	v := t.pinned.Load()
	return v == nil || yield(t.pinOf(v), 1)
}

func (ss *slots) anyInUse() bool {
	for range ss.inUse {
		return true
	}
	return false
}

// heldBytes returns roughly the memory of all write sets.
func (ss *slots) heldBytes() (bytes int64) {
	for i := range ss.all {
		bytes += ss.all[i].heldBytes.Load()
	}
	return bytes
}

// A summand is one goroutine's part of a sum that others read.
type summand struct {
	value int64
	sum   *atomic.Int64
}

// Store replaces the part.
func (s *summand) Store(value int64) {
	s.sum.Add(value - s.value)
	s.value = value
}
