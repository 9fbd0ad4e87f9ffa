package interlock

import (
	"errors"
	"fmt"
	"time"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// Follower is the side of one who reads beside a writer. It is not safe for concurrent use.
type Follower struct {
	locks             vfs.ByteLocks
	pinned            map[uint64]bool
	listening, asking marker
}

// NewFollower changes nothing in the folder. Its locks end when the folder is closed.
func NewFollower(dir *files.Dir) (*Follower, error) {
	locks, err := dir.Folder.ByteLocks(vfs.Follower, files.ManifestName)
	if err != nil {
		return nil, err
	}
	return &Follower{locks: patientLocks{locks}, pinned: map[uint64]bool{}}, nil
}

// patientLocks waits out the moment for which a test by the writer takes a byte, on Windows.
type patientLocks struct{ vfs.ByteLocks }

func (l patientLocks) Lock(offset int64) error {
	const tries = 1000
	err := l.ByteLocks.Lock(offset)
	for i := 0; i < tries && errors.Is(err, vfs.ErrLocked); i++ {
		time.Sleep(time.Millisecond)
		err = l.ByteLocks.Lock(offset)
	}
	return err
}

// Pin keeps the files of a generation, provided that its manifest is still there afterwards.
func (f *Follower) Pin(generation uint64) error {
	if generation >= Generations {
		return fmt.Errorf("drey: a store of generation %d cannot be followed", generation)
	}
	if f.pinned[generation] {
		return nil
	}
	if err := f.locks.Lock(pins.at(generation)); err != nil {
		return err
	}
	f.pinned[generation] = true
	return nil
}

// Pins returns how many generations are pinned.
func (f *Follower) Pins() int { return len(f.pinned) }

// UnpinExcept gives up every generation that is not needed.
func (f *Follower) UnpinExcept(needed map[uint64]bool) {
	for generation := range f.pinned {
		if !needed[generation] {
			f.locks.Unlock(pins.at(generation))
			delete(f.pinned, generation)
		}
	}
}

// Listen asks the writer to keep all that comes after a generation, in place of any earlier request.
func (f *Follower) Listen(generation uint64) error {
	return f.listening.move(f.locks, listeners.at(generation))
}

// StopListening withdraws Listen.
func (f *Follower) StopListening() { f.listening.clear(f.locks) }

// AskForChanges asks the writer to record its commits, or withdraws that.
func (f *Follower) AskForChanges(ask bool) error {
	if !ask {
		f.asking.clear(f.locks)
		return nil
	}
	return f.asking.move(f.locks, asking.at(0))
}

// Excluded reports whether the store is being rebuilt. It must come after the first Pin.
func (f *Follower) Excluded() (bool, error) { return f.test(excluding, 0) }

// Pending reports whether a manifest that has been read is yet to be made durable.
func (f *Follower) Pending(generation uint64) (bool, error) { return f.test(pending, generation) }

// Newest reports whether a writer vouches that a manifest is the newest durable one.
func (f *Follower) Newest(generation uint64) (bool, error) { return f.test(durable, generation) }

func (f *Follower) test(r region, generation uint64) (bool, error) {
	return f.locks.Test(r.at(generation), r.at(generation+1))
}

// Gated reports whether the writer holds back a commit that has been read, given its end.
func (f *Follower) Gated(segment wal.Segment, end int64) (bool, error) {
	return f.locks.Test(gateAt(segment, 0), gateAt(segment, end))
}

// HasWriter reports whether a segment has a gate. If not, no commit will be added to it, and
// nobody says which of its commits are durable. It must come after Gated.
func (f *Follower) HasWriter(segment wal.Segment) (bool, error) {
	return f.Gated(segment, openGate+1)
}
