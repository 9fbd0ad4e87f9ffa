package engine

import (
	"context"
	"sync"
)

// writerLock is a mutex that logs a hint when it is waited for too long, and that a
// waiter can give up on.
type writerLock struct {
	sync.Mutex
	hints slowWaits
	// proxy is filled while a goroutine waits for the mutex on behalf of one who may
	// give up. There is only one, so those who give up leave no crowd behind.
	proxy chan struct{}
}

func (l *writerLock) lock() {
	if !l.TryLock() {
		defer l.hints.start(waitToWrite)()
		l.Lock()
	}
}

// lockUntil takes the lock, unless ctx ends first. If there is slow work to do under
// the lock, it waits for that too, and the work goes on after ctx has ended.
func (l *writerLock) lockUntil(ctx context.Context, work func()) error {
	if work == nil && l.TryLock() {
		return nil
	}
	defer l.hints.start(waitToWrite)()
	select {
	case l.proxy <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	locked := make(chan struct{})
	go func() {
		defer func() { <-l.proxy }()
		l.Lock()
		if work != nil {
			work()
		}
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
