// Package interlock is all that a writer and its followers tell each other.
//
// They talk through locks on the bytes of the folder (vfs.ByteLocks), where the place of
// a lock is the message. So nothing is written, a follower needs only permission to read,
// nobody waits, and all that a process has said is withdrawn when it dies.
//
// A generation is the number of a manifest. Each has one more than the one before.
//
//	Who       Lock     At                    Says
//	follower  pin      a generation          keep the files that this manifest names
//	follower  listen   a generation          keep every later manifest and log for me too
//	follower  ask      one byte              record your commits, for my feed
//	writer    pending  a generation          this manifest may not be durable, so do not show it
//	writer    durable  a generation          this one is, and it is still the newest
//	writer    gate     an offset in the log  show no commit from here on
//	writer    exclude  one byte              this store is being rebuilt, so do not follow it
//
// Every race is settled in the same way: each side first makes its own sign, and then
// looks for the other's. A follower pins a manifest and then checks that it is still
// there, and the writer replaces a manifest and then looks for its pins.
package interlock

import (
	"encoding/binary"
	"math"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// A region is the bytes for one kind of lock.
type region int64

const (
	pins region = iota * Generations
	listeners
	pending
	durable
	excluding
	asking
	gates region = 1 << 61
)

// Generations is more than any store has.
const Generations = 1 << 56

func (r region) at(generation uint64) int64 { return int64(r) + int64(generation) }

// openGate is the offset of a gate that holds nothing back. No segment is that long.
const openGate = math.MaxUint32

// gateAt gives each segment bytes of its own, by 28 random bits of its identity.
func gateAt(segment wal.Segment, offset int64) int64 {
	return int64(gates) + int64(binary.LittleEndian.Uint32(segment.Use[8:])>>4)<<32 + offset
}

// A marker is one lock that moves. The zero value is not set.
type marker struct {
	set    bool
	offset int64
}

// move locks the new byte before it unlocks the old, so that a test of both finds one.
// After a failure the marker is not set.
func (m *marker) move(locks vfs.ByteLocks, offset int64) error {
	if m.set && m.offset == offset {
		return nil
	}
	err := locks.Lock(offset)
	m.clear(locks)
	*m = marker{set: err == nil, offset: offset}
	return err
}

func (m *marker) clear(locks vfs.ByteLocks) {
	if m.set {
		locks.Unlock(m.offset)
		m.set = false
	}
}
