// Package space keeps the room on the disk that it takes to get out of a full one.
//
// Freeing space takes some first: to log the deletes, to flush them, and to write
// a merge's output before its input goes. That room is the reserve. On a disk
// with plenty to spare it is only a figure. On a tight one it is a file, so that
// no other program can take it.
//
// The Reserve keeps these invariants:
//
//  1. A write is admitted only if the whole reserve fits beside it. Otherwise
//     the disk is full, and only deletes are admitted. Under a quota, all that is
//     known is that the reserve fits, and the write itself may yet fail.
//  2. Deletes are admitted only while there is still room to merge them.
//  3. The file is released only for a delete, or after a write has failed for
//     want of space. Until then it is safer held.
package space

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
)

const (
	// A disk with less than this free is tight.
	tightDiskBytes = 1 << 30
	// minBytes is the least reserve, and the least size for a file.
	minBytes = 256 << 10
	// maxFileBytes is the most that is held in a file, where the disk tells the
	// truth about the rest.
	maxFileBytes = 256 << 20
	// unguardedBytes is what a store may write after Open without the reserve's
	// file, on a roomy disk that cannot be probed. A program that writes a key and
	// ends would else write the whole reserve.
	unguardedBytes = 64 << 10
	// quotaRetry is how often a quota that has refused the reserve is asked again.
	quotaRetry = time.Second
)

// Config is what a reserve needs to know of the store, besides its set of files.
type Config struct {
	Sizes tree.Sizes
	// Unflushed returns the size of the memtables, and that of the log's files.
	Unflushed func() (memtableBytes, logBytes int64)
	// OnChange is told when the disk becomes full, or ceases to be. It must not block.
	OnChange func()
	Log      *slog.Logger
}

// Reserve is the reserve of one open store. It is safe for concurrent use.
type Reserve struct {
	config Config
	set    *version.Set

	full, cramped atomic.Bool
	// reviewAt is the count of bytes written at which to look at the disk again.
	reviewAt atomic.Int64
	// fileBytes is the size for new files on a tight disk, and 0 on any other.
	fileBytes atomic.Int64

	mu        sync.Mutex
	file      file
	probe     probe
	deletes   deleteBudget
	shortfall shortfall
	// quota is set once the disk has given less room than it says is free. Only
	// writing the reserve's file then shows how much there is.
	quota bool
	// limit is the most that the store is known to be allowed in all, under a
	// quota, and refused is when it last asked for more in vain.
	limit   int64
	refused background.Moment
}

// New returns the reserve of a set. It does no I/O.
func New(set *version.Set, config Config) *Reserve {
	return &Reserve{config: config, set: set, file: file{dir: set.Dir}}
}

// Full reports whether only deletes are admitted.
func (r *Reserve) Full() bool { return r.full.Load() }

// Roomy reports whether the disk says that it has plenty of room, and has shown nothing
// else. That is no proof under a quota, so it is only for a write that is small even
// if every Open repeats it. Unlike Admit it writes nothing.
func (r *Reserve) Roomy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.Full() && !r.quota && r.reportedFree() >= tightDiskBytes
}

// Held returns the size of the reserve's file.
func (r *Reserve) Held() int64 { return r.file.bytes.Load() }

// TreeConfig returns how to write tables and value files now. A file is freed only when
// all of it has been rewritten, so on a tight disk they are kept small.
func (r *Reserve) TreeConfig() *tree.Config {
	return &tree.Config{Dir: r.set.Dir, Values: &r.set.Values.Files, Sizes: r.sizes()}
}

func (r *Reserve) sizes() tree.Sizes {
	s := r.config.Sizes
	if limit := r.fileBytes.Load(); limit > 0 {
		s.Table.TableBytes, s.StepBytes = min(s.Table.TableBytes, limit), min(s.StepBytes, limit)
		s.ValueFileBytes = min(s.ValueFileBytes, 2*limit)
		s.Crew = nil // each part of a split step could write as much as the whole
	}
	return s
}

// Admit returns vfs.ErrNoSpace unless the disk has room for a commit that is yet
// to be logged and flushed, and for bytes that go straight to their files.
func (r *Reserve) Admit(commitBytes, directBytes int64) error {
	r.set.Dir.RemoveLeftovers()
	if !r.Full() && r.set.Dir.BytesWritten.Load()+commitBytes+directBytes < r.reviewAt.Load() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.review(commitBytes, directBytes)
}

// Refit makes the reserve follow a store that has shrunk, or a disk with more room.
func (r *Reserve) Refit() {
	if !r.Full() && r.Held() == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reserve := r.measure(0).reserve()
	if r.quota && !r.Full() {
		_, err := r.probe.check(r.set.Dir, reserve, 0, r.config.Sizes.MemtableBytes)
		r.quota = err != nil // it may have been raised
	}
	if r.Held() > 2*reserve {
		r.file.shrink(reserve)
	}
	_ = r.review(0, 0) // a refusal is for writers
}

func (r *Reserve) review(commitBytes, directBytes int64) error {
	free := r.reportedFree() + r.Held()
	if !r.quota && free-directBytes >= tightDiskBytes {
		r.file.drop()
		r.fileBytes.Store(0)
		stride, err := r.probe.check(r.set.Dir, r.measure(commitBytes).reserve(), directBytes, r.config.Sizes.MemtableBytes)
		if err == nil {
			r.forgetShortfall()
			r.admitUntil(stride)
			return nil
		}
		left := unguardedBytes - r.set.Dir.BytesWritten.Load()
		if errors.Is(err, errors.ErrUnsupported) && commitBytes+directBytes < left {
			if !r.shortfall.unexplained {
				r.forgetShortfall()
			}
			r.admitUntil(left)
			return nil
		}
		// Another program may have filled the disk just now.
		free = r.reportedFree()
		r.quota = free-directBytes >= tightDiskBytes
	}

	// The log grows by more than each commit, since it writes zeros ahead.
	n, writes := r.fitFiles(commitBytes, free), commitBytes+directBytes+minBytes/2
	if free < n.reserve()+writes {
		r.shortfall.wanted = max(r.shortfall.wanted, writes)
		return r.refuse(free, n)
	}
	if left := r.limit - n.used; r.quota && left < n.reserve() && r.refused.IsSet() && r.refused.Until(quotaRetry) > 0 {
		return r.refuse(max(left, 0), n)
	}
	if free < r.Held()+writes {
		r.file.shrink(n.reserve()) // it is larger than it need be, and in the way
	}
	if err := r.hold(n); err != nil {
		return err
	}
	r.reviewCramped(free, n)
	r.admitUntil(min(n.reserve()/16, free-r.Held()-writes))
	return nil
}

// fitFiles chooses the size of new files for a tight disk, and measures the store by it.
func (r *Reserve) fitFiles(commitBytes, free int64) needs {
	const filesPerDisk = 64
	n := r.measure(commitBytes)
	if r.quota {
		free = min(free, n.stored/4)
	}
	r.fileBytes.Store(max((n.stored+free)/filesPerDisk, minBytes))
	return r.measure(commitBytes)
}

// hold grows the file to the size of the reserve.
func (r *Reserve) hold(n needs) error {
	size := n.reserve()
	if !r.quota {
		size = min(size, maxFileBytes)
	}
	err := r.file.grow(size)
	if errors.Is(err, vfs.ErrNoSpace) {
		got := r.Held()
		if r.reportedFree() >= size-got {
			r.quota, r.limit = true, n.used+got
			r.refused.Set()
		}
		r.file.drop() // it has taken the last byte, which merges need
		return r.refuse(got, n)
	}
	if err != nil && r.quota {
		return err // the file is the only proof of room
	}
	r.limit = max(r.limit, n.used+r.Held())
	return nil
}

func (r *Reserve) admitUntil(moreBytes int64) {
	r.reviewAt.Store(r.set.Dir.BytesWritten.Load() + moreBytes)
	r.deletes = deleteBudget{}
	if r.full.Swap(false) {
		r.config.OnChange()
	}
}

func (r *Reserve) refuse(free int64, n needs) error {
	r.setFull()
	return fmt.Errorf("%w: %s has %d bytes free, and the store keeps %d for deleting; delete keys or make room",
		vfs.ErrNoSpace, r.set.Dir.Path, free, n.reserve())
}

func (r *Reserve) setFull() {
	r.noteShortfall()
	if !r.full.Swap(true) {
		r.config.Log.Warn("drey: no space is left on the disk, so only deletes are accepted")
		r.config.OnChange()
	}
}

func (r *Reserve) reportedFree() int64 {
	free, err := r.set.Dir.Folder.FreeBytes()
	if err != nil {
		return vfs.Unlimited // then the probe, or the writes themselves, will tell
	}
	return free
}

// ReleaseIfFull releases the reserve if err is a write's failure for want of space, and
// returns err.
func (r *Reserve) ReleaseIfFull(err error) error {
	if err == nil || !errors.Is(err, vfs.ErrNoSpace) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.probe = probe{}
	r.release()
	r.set.Dir.RemoveLeftovers()
	return err
}

func (r *Reserve) release() {
	r.file.drop()
	r.setFull()
}

// Close removes the reserve's file. No Admit or Refit may follow.
func (r *Reserve) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file.drop()
}
