package manifest

import (
	"time"

	"github.com/dreydb/drey/internal/wire"
)

// Commits is how far a store has got in giving versions to its commits.
//
// The log holds no versions. Each of its records that catalog.HasChange accepts has
// the next one, counted from the manifest's.
type Commits struct {
	// Last is the version of the newest commit, or 0 if the store has had none.
	Last uint64
	// Floor is the least version that a later commit may have.
	Floor uint64
	// Provisional is set until a store of format 1 is written to. The release that made
	// it may meanwhile change it, with no change of version.
	Provisional bool
}

// JustRestored reports whether the store was restored, and has had no commit since.
func (c Commits) JustRestored() bool { return c.Last < c.Floor }

// Next returns the version of the commit that follows.
func (c Commits) Next() uint64 { return max(c.Last+1, c.Floor) }

// Plus returns c after n more commits.
func (c Commits) Plus(n int) Commits {
	if n > 0 {
		c.Last = c.Next() + uint64(n-1)
	}
	return c
}

// Branch returns a Floor for a copy of the store that is made now. The original, and any
// earlier copy, may have gone on to commits that this one knows nothing of. No store keeps up
// a million commits a second, so the time in microseconds is above all of their versions.
// With a clock that is behind, a billion more than its own is the best that can be done.
func (c Commits) Branch(now time.Time) uint64 {
	const billion = 1_000_000_000
	if micros := uint64(max(now.UnixMicro(), 0)); micros > max(c.Next(), billion) {
		return micros
	}
	return c.Next() + billion
}

func (c Commits) encode(e *wire.Encoder) {
	e.Uint(c.Last)
	e.Uint(c.Floor)
	e.Bool(c.Provisional)
}

func decodeCommits(d *wire.Decoder) Commits {
	return Commits{Last: uint64(d.Size()), Floor: uint64(d.Size()), Provisional: d.Bool()}
}
