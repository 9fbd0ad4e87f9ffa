package background

import (
	"sync/atomic"
	"time"
)

var processStart = time.Now()

// Moment is when something happened, for a task that waits for it to grow old.
// The zero value is unset. It is safe for concurrent use.
type Moment struct{ sinceStart atomic.Int64 }

// now is never zero, not even under testing/synctest, whose clock is in the past.
func now() int64 { return int64(time.Since(processStart)) | 1 }

// Set makes the moment now.
func (m *Moment) Set() { m.sinceStart.Store(now()) }

// SetIfUnset makes an unset moment now, and reports whether it did.
func (m *Moment) SetIfUnset() bool { return !m.IsSet() && m.sinceStart.CompareAndSwap(0, now()) }

// Unset forgets the moment.
func (m *Moment) Unset() { m.sinceStart.Store(0) }

// IsSet reports whether there is a moment.
func (m *Moment) IsSet() bool { return m.sinceStart.Load() != 0 }

// Until returns how long until the moment has an age, or Forever if it is unset.
func (m *Moment) Until(age time.Duration) time.Duration {
	then := m.sinceStart.Load()
	if then == 0 {
		return Forever
	}
	return age - time.Duration(now()-then)
}
