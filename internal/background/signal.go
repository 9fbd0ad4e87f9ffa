package background

import "sync/atomic"

// Signal wakes any number of goroutines when something happens. While none waits, that
// costs one load. The zero value is ready, and it is safe for concurrent use.
type Signal struct{ next atomic.Pointer[chan struct{}] }

// Next returns a channel that the next Raise closes. A waiter gets it first, and only
// then looks whether it has to wait.
func (s *Signal) Next() <-chan struct{} {
	for {
		if next := s.next.Load(); next != nil {
			return *next
		}
		made := make(chan struct{})
		if s.next.CompareAndSwap(nil, &made) {
			return made
		}
	}
}

// Raise says that it has happened. It never blocks.
func (s *Signal) Raise() {
	if next := s.next.Load(); next != nil && s.next.CompareAndSwap(next, nil) {
		close(*next)
	}
}
