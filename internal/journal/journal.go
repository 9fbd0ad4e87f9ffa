// Package journal makes commits durable until a flush puts them in a table. It
// owns the log's segments, and the value file that transactions append to.
//
// Open, Append, Rotate and Resume are for one goroutine at a time, which is
// whoever holds the store's writer lock. All else is safe for concurrent use.
// The journal keeps these invariants:
//
//  1. A segment is in the durable manifest before a commit is appended to it.
//  2. Every commit that is not yet durable is in the newest segment. So that is
//     the only one to sync, and what survives a power cut is a prefix.
//  3. Values are synced before the records that point at them count as durable.
//  4. A failed sync is never tried again. The journal takes no more commits until
//     those in doubt have been written anew, by a flush.
package journal

import (
	"cmp"
	"sync/atomic"

	"github.com/dreydb/drey/internal/latency"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/wal"
)

// Commits is how the journal sees the order of commits, which are numbered from 1.
type Commits interface {
	// Last returns the newest commit. It was appended before it got its number.
	Last() uint64
	// BeginSync returns Last, and remembers the store as it was then. Only one
	// sync is under way at a time.
	BeginSync() uint64
	// EndSync shows readers what BeginSync remembered, which is now durable.
	EndSync()
}

// Config is what a journal's user decides.
type Config struct {
	// NoSync says that commits seldom wait for a sync, so none waits for company.
	NoSync bool
	// Overlap lets a goroutine sync the log while its writers go on.
	Overlap bool
	// OnFailure is told when a sync fails. It must not block.
	OnFailure func(error)
}

// Journal is the log of one open store.
type Journal struct {
	Values ValueLog
	// SyncTime measures the syncs that make commits durable.
	SyncTime latency.Meter

	config   Config
	set      *version.Set
	commits  Commits
	segments segments
	group    group

	// newest is the segment that has every commit that is not durable, or nil if
	// there is no such commit.
	newest atomic.Pointer[wal.Writer]
	// pointing is set before a record that points at large values is appended,
	// so that whoever syncs the record syncs them first.
	pointing atomic.Bool
	// promised is the last commit that must be durable before anyone sees it.
	promised atomic.Uint64
	failure  atomic.Pointer[error]

	// These belong to the holder of the writer lock.
	active      *wal.Writer // takes commits; nil from Rotate until Open
	previousEnd int64       // of the segment before
}

// New returns the journal of a set. If the set's version has logs, Recover must
// come first.
func New(set *version.Set, commits Commits, config Config) *Journal {
	j := &Journal{config: config, set: set, commits: commits}
	j.Values.journal = j
	j.segments.set = set
	j.group.ended.L = &j.group.mu
	return j
}

// IsOpen reports whether there is a segment that takes commits.
func (j *Journal) IsOpen() bool { return j.active != nil }

// Fits reports whether the open segment can take size more bytes within limit.
// An empty one takes any size, and one whose last Append failed takes none.
func (j *Journal) Fits(size, limit int64) bool {
	return !j.active.Spoiled() && (j.active.End() == 0 || j.active.End()+size <= limit)
}

// Open starts a segment, once every commit before it is durable.
func (j *Journal) Open() error {
	if err := cmp.Or(j.Err(), j.WaitDurable(j.commits.Last())); err != nil {
		return err
	}
	log, err := j.segments.next()
	if err != nil {
		return err
	}
	log.Start(j.previousEnd)
	j.active = log
	j.newest.Store(log)
	return nil
}

// Record is one commit.
type Record struct {
	// Seq is the number that the commit gets if Append succeeds.
	Seq  uint64
	Rows []byte
	// Sync is set if the commit will wait for the disk, and PointsAtValues if
	// any of its rows points into the value log.
	Sync, PointsAtValues bool
}

// Append adds a commit to the open segment. After a failure it is not in the log.
func (j *Journal) Append(r Record) error {
	if !r.Sync {
		// It will be visible at once, and with it every commit before it.
		if err := j.WaitDurable(j.promised.Load()); err != nil {
			return err
		}
	}
	if err := j.Err(); err != nil {
		return err
	}
	// A manifest in doubt may lack this segment, or have a commit that failed.
	if err := j.set.Confirm(); err != nil {
		return err
	}
	if r.PointsAtValues {
		j.pointing.Store(true)
	}
	followers := j.set.Followers()
	if r.Sync {
		followers.CloseGate(j.active.Segment, j.active.End())
	} else {
		followers.OpenGate(j.active.Segment)
	}
	if err := j.active.Append(r.Rows, r.Sync); err != nil {
		return err
	}
	if r.Sync {
		followers.HoldBack(r.Seq, j.active.Segment, j.active.End())
		j.promised.Store(r.Seq)
	}
	return nil
}

// Promised returns the last commit that was appended with Sync.
func (j *Journal) Promised() uint64 { return j.promised.Load() }

// Rotate ends the open segment and returns it, for Retire once its commits are in
// a table. It syncs nothing: until then they can still be made durable here. If
// no segment is open the result has none.
func (j *Journal) Rotate() *Rotated {
	log := j.active
	if log == nil {
		return new(Rotated)
	}
	j.active, j.previousEnd = nil, log.End()
	return &Rotated{segments: []wal.Segment{log.Segment}, writer: log}
}

// Retire applies the edit that flushes a rotated log, and drops that log with it.
// If more commits are expected, it keeps the file for a later segment.
func (j *Journal) Retire(rotated *Rotated, edit version.Edit, expectMore bool) error {
	err := j.segments.drop(rotated, edit, expectMore, func() { j.forget(rotated.writer) })
	if err == nil {
		for _, file := range rotated.unfinished {
			file.Finish() // nothing points past its durable part any more
		}
	}
	return err
}

// DropSpare gives up the file that was kept for a later segment, if there is one.
func (j *Journal) DropSpare() error {
	if j.segments.spare.Load() == nil {
		return nil
	}
	return j.segments.drop(&Rotated{}, version.Edit{}, false, func() {})
}

// Err returns why the journal takes no commits, or nil.
func (j *Journal) Err() error {
	if err := j.set.Dir.Stopped(); err != nil {
		return err
	}
	if err := j.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (j *Journal) fail(err error) error {
	j.failure.Store(&err)
	j.config.OnFailure(err)
	return err
}

// Resume lets commits in again after a transient failure. Every earlier one must
// have been flushed since.
func (j *Journal) Resume() { j.failure.Store(nil) }

// Close closes the files without syncing them. Nothing else may be running.
func (j *Journal) Close() {
	j.forget(j.newest.Load())
	for _, log := range j.segments.open() {
		log.Close()
	}
	j.Values.close()
}
