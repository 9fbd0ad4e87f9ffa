package vfs

import (
	"errors"
	"io/fs"
)

// Where locks lie in LockName, a follower may find no such file, in a copy of a store
// say, and must not make one. Until a writer has, the follower holds a stand-in, which
// the writer takes to mean that every byte is locked. Each side makes its own sign
// before it looks for the other's, so they cannot miss each other.

// lateLocks is a follower's locks, which it takes once there is a file for them.
type lateLocks struct {
	open func() (ByteLocks, error)
	// real is nil until the file is there. The other fields matter only until then.
	real           ByteLocks
	wanted         map[int64]struct{}
	releaseStandIn func()
}

func newLateLocks(open func() (ByteLocks, error), holdStandIn func() (release func(), err error)) (ByteLocks, error) {
	locks, err := open()
	if !errors.Is(err, fs.ErrNotExist) {
		return locks, err
	}
	release, err := holdStandIn()
	if err != nil {
		return nil, err
	}
	return &lateLocks{open: open, wanted: map[int64]struct{}{}, releaseStandIn: release}, nil
}

// attach takes the wanted locks, if the file has appeared.
func (l *lateLocks) attach() error {
	if l.real != nil {
		return nil
	}
	locks, err := l.open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for offset := range l.wanted {
		if err := locks.Lock(offset); err != nil {
			locks.Close()
			return err
		}
	}
	l.real = locks
	l.releaseStandIn()
	return nil
}

func (l *lateLocks) Lock(offset int64) error {
	if err := l.attach(); err != nil {
		return err
	}
	if l.real != nil {
		return l.real.Lock(offset)
	}
	l.wanted[offset] = struct{}{}
	return nil
}

func (l *lateLocks) Unlock(offset int64) {
	if l.real != nil {
		l.real.Unlock(offset)
	}
	delete(l.wanted, offset)
}

func (l *lateLocks) Test(start, end int64) (bool, error) {
	if err := l.attach(); err != nil || l.real == nil {
		return false, err
	}
	return l.real.Test(start, end)
}

func (l *lateLocks) Close() {
	if l.real != nil {
		l.real.Close()
	} else {
		l.releaseStandIn()
	}
}

// waryLocks is a writer's locks, where a follower may hold a stand-in.
type waryLocks struct {
	ByteLocks
	// standsIn is nil once it has said no. No follower needs a stand-in after that.
	standsIn func() bool
	done     func()
}

// newWaryLocks calls done once it has no more use for standsIn.
func newWaryLocks(locks ByteLocks, standsIn func() bool, done func()) ByteLocks {
	l := &waryLocks{ByteLocks: locks, standsIn: standsIn, done: done}
	l.anyStandIn()
	return l
}

func (l *waryLocks) anyStandIn() bool {
	if l.standsIn != nil && !l.standsIn() {
		l.standsIn = nil
		l.done()
	}
	return l.standsIn != nil
}

func (l *waryLocks) Test(start, end int64) (bool, error) {
	if l.anyStandIn() {
		return true, nil
	}
	return l.ByteLocks.Test(start, end)
}

func (l *waryLocks) Close() {
	if l.standsIn != nil {
		l.done()
	}
	l.ByteLocks.Close()
}
