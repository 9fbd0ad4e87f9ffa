package vfs

// ByteLocks is one holder's locks on the bytes of a folder. The bytes hold nothing,
// and the locks keep nobody from anything: they are how the processes that have the
// folder open signal to each other. They take no space, need only permission to read,
// and end with their process.
//
// The Writer's bytes are tested only by Followers, and those of Followers only by the
// Writer. No method waits for another process, and none is safe for concurrent use.
type ByteLocks interface {
	// Lock locks a byte that the holder has not locked. Followers may share a byte.
	// On Windows it fails with ErrLocked while the other side is testing that byte.
	Lock(offset int64) error
	// Unlock ends a lock of the holder's.
	Unlock(offset int64)
	// Test reports whether the other side has locked any byte from start up to end.
	// Locks that Unlock and Lock do not touch meanwhile are never missed, and nor is
	// one that is moved by locking the new byte before unlocking the old.
	Test(start, end int64) (bool, error)
	// Close ends all of the holder's locks. It is for the Folder to call.
	Close()
}

// Side says who holds a ByteLocks.
type Side uint8

// A folder has at most one Writer, who has its exclusive Lock, and any number of Followers.
const (
	Writer Side = iota
	Follower
)
