package dirtree

import "sync"

// ByteLocks is one holder's locks on the bytes of a node. It implements vfs.ByteLocks,
// and unlike the rest of this package takes the caller's lock by itself.
type ByteLocks struct {
	mu      sync.Locker
	holders map[*ByteLocks]struct{} // of the node
	locked  map[int64]struct{}
}

// NewByteLocks returns a holder with no locks. The node is guarded by mu, which is not held.
func (n *Node[T]) NewByteLocks(mu sync.Locker) *ByteLocks {
	mu.Lock()
	defer mu.Unlock()
	if n.holders == nil {
		n.holders = map[*ByteLocks]struct{}{}
	}
	l := &ByteLocks{mu: mu, holders: n.holders, locked: map[int64]struct{}{}}
	n.holders[l] = struct{}{}
	return l
}

// Lock locks a byte.
func (l *ByteLocks) Lock(offset int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.locked[offset] = struct{}{}
	return nil
}

// Unlock unlocks a byte.
func (l *ByteLocks) Unlock(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.locked, offset)
}

// Test reports whether another holder has locked any byte from start up to end.
func (l *ByteLocks) Test(start, end int64) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for holder := range l.holders {
		for offset := range holder.locked {
			if holder != l && start <= offset && offset < end {
				return true, nil
			}
		}
	}
	return false, nil
}

// Close ends all of the holder's locks.
func (l *ByteLocks) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holders, l)
}
