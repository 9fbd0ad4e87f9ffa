package engine

import (
	"sync/atomic"
	"time"
)

// Reading the clock would take a large share of a Get. So a transaction notes when it
// began by a coarse clock, and writes nothing if its Txn has that time already.

// coarseClock is read by loading one word. It runs no timer while nobody reads it.
type coarseClock struct {
	origin time.Time
	// reading is zero once it is too old, and never otherwise.
	reading atomic.Int64
}

// clockGrain is how long a reading of the coarse clock lasts.
const clockGrain = 100 * time.Millisecond

func (c *coarseClock) exact() int64 { return int64(time.Since(c.origin)) + 1 }

func (c *coarseClock) now() int64 {
	if reading := c.reading.Load(); reading != 0 {
		return reading
	}
	return c.renew()
}

func (c *coarseClock) renew() int64 {
	reading := c.exact()
	if c.reading.CompareAndSwap(0, reading) {
		time.AfterFunc(clockGrain, func() { c.reading.Store(0) })
	}
	return reading
}

// stamp comes before the claim of a free Txn, so that nobody sees it in use with the
// time of its last user. A rival may win that claim, but began no earlier than now.
func (t *Txn) stamp(now int64) {
	if old := t.began.Load(); old < now {
		t.began.CompareAndSwap(old, now)
	}
}

// parkedList has a slot's parked transactions. Each had the slot after the one before
// it, so they are in order of age.
type parkedList struct{ oldest, newest *Txn }

func (l *parkedList) add(t *Txn) {
	t.older, t.newer = l.newest, nil
	if l.newest != nil {
		l.newest.newer = t
	} else {
		l.oldest = t
	}
	l.newest = t
}

func (l *parkedList) remove(t *Txn) {
	if t.older != nil {
		t.older.newer = t.newer
	} else {
		l.oldest = t.newer
	}
	if t.newer != nil {
		t.newer.older = t.older
	} else {
		l.newest = t.older
	}
	t.older, t.newer = nil, nil
}

// oldest returns the age of the oldest transaction that a user has open, or zero.
func (ss *slots) oldest() (age time.Duration) {
	now := ss.clock.exact()
	for i := range ss.all {
		if began, open := ss.all[i].earliest(); open {
			age = max(age, time.Duration(now-began))
		}
	}
	return age
}

// earliest returns when the oldest of the users' transactions in the slot began.
func (s *slot) earliest() (began int64, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for t := s.byAge.oldest; t != nil; t = t.newer {
		if !t.parkedPin.internal {
			return t.began.Load(), true
		}
	}
	if t := s.txn.Load(); t != nil && !t.internal.Load() && t.pinned.Load() != nil {
		return t.began.Load(), true
	}
	return 0, false
}
