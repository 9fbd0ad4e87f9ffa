package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// writerLock is a mutex that logs a hint when it is waited for too long, which
// is mostly by the very goroutine that holds it.
type writerLock struct {
	sync.Mutex
	// log is nil if nobody would hear the hint.
	log      *slog.Logger
	slowWait time.Duration
}

func (l *writerLock) lock() {
	if !l.TryLock() {
		defer l.warnIfSlow("a write")()
		l.Lock()
	}
}

// lockUntil takes the lock, unless ctx ends first.
func (l *writerLock) lockUntil(ctx context.Context) error {
	if l.TryLock() {
		return nil
	}
	locked := make(chan struct{})
	go func() {
		l.lock()
		select {
		case locked <- struct{}{}:
		case <-ctx.Done():
			l.Unlock()
		}
	}()
	select {
	case <-locked:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// warnIfSlow logs the hint unless its result is called soon.
func (l *writerLock) warnIfSlow(waiter string) (done func() bool) {
	if l.log == nil {
		return func() bool { return true }
	}
	return time.AfterFunc(l.slowWait, func() {
		l.log.Warn("drey: "+waiter+" is still waiting for an open transaction; inside a transaction's function use tx, not db",
			slog.Duration("waited", l.slowWait))
	}).Stop
}
