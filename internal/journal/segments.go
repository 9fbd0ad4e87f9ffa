package journal

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/wal"
)

// Rotated is the part of the log that one memtable came from.
type Rotated struct {
	// Changes is how many of the commits that Replay has found have a version.
	Changes int

	segments []wal.Segment
	// writer is the one segment's file, or nil if Recover found the segments.
	writer *wal.Writer
	// unfinished is the value files that were open at the crash.
	unfinished []*blob.File
}

// segments keeps the manifest's list of segments, which is in order of use.
type segments struct {
	set *version.Set
	// spare is an empty segment at the end of the list, or nil. A writer takes it
	// without the lock, and so does not wait for a manifest.
	spare atomic.Pointer[wal.Writer]

	mu      sync.Mutex                    // held while the list changes
	writers atomic.Pointer[[]*wal.Writer] // of the files that are open; replaced, never changed
}

func (s *segments) open() []*wal.Writer {
	if list := s.writers.Load(); list != nil {
		return *list
	}
	return nil
}

// next returns an empty segment that the manifest names.
func (s *segments) next() (*wal.Writer, error) {
	if log := s.spare.Swap(nil); log != nil {
		return log, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A spare that has just appeared must be used first.
	if log := s.spare.Swap(nil); log != nil {
		return log, nil
	}
	return s.create()
}

func (s *segments) create() (*wal.Writer, error) {
	log, err := wal.Create(s.set.Dir)
	if err != nil {
		return nil, err
	}
	list := append(slices.Clone(s.set.Current().Logs), log.Segment)
	if err := s.set.Apply(version.Edit{Cause: version.NewLog, Logs: &list}); err != nil {
		log.Close()
		s.set.Discard(log.Segment.Name())
		return nil, err
	}
	writers := append(slices.Clone(s.open()), log)
	s.writers.Store(&writers)
	return log, nil
}

// drop applies an edit that takes rotated off the list. If more commits are
// expected, its file becomes the spare if there is none; if not, the spare goes
// too. It calls release once the edit has succeeded, before it touches any file.
func (s *segments) drop(rotated *Rotated, edit version.Edit, expectMore bool, release func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := slices.Clone(rotated.segments)
	var spare, reused *wal.Writer
	if !expectMore {
		spare = s.spare.Swap(nil)
	} else if s.spare.Load() == nil && rotated.writer != nil && rotated.writer.Reusable() && !s.set.Listened() {
		reused = rotated.writer
	}
	if spare != nil {
		dropped = append(dropped, spare.Segment)
	}
	list := slices.DeleteFunc(slices.Clone(s.set.Current().Logs), func(listed wal.Segment) bool { return slices.Contains(dropped, listed) })
	if reused != nil {
		list, dropped = append(list, wal.Segment{File: reused.Segment.File, Use: seal.NewID()}), nil
	}

	edit.Logs = &list
	if err := s.set.Apply(edit); err != nil {
		if spare != nil {
			s.spare.Store(spare)
		}
		return err
	}
	release()
	if reused != nil {
		reused.Reuse(list[len(list)-1].Use)
		s.spare.Store(reused)
	}
	for _, segment := range dropped {
		s.remove(segment)
	}
	return nil
}

func (s *segments) remove(segment wal.Segment) {
	writers := slices.DeleteFunc(slices.Clone(s.open()), func(log *wal.Writer) bool {
		if log.Segment == segment {
			log.Close()
		}
		return log.Segment == segment
	})
	s.writers.Store(&writers)
	s.set.DiscardLog(segment)
}

// FileBytes returns the size of the log's open files. It waits for nothing.
func (j *Journal) FileBytes() (bytes int64) {
	for _, log := range j.segments.open() {
		bytes += log.FileBytes()
	}
	return bytes
}

// Verify reads the durable part of every open segment again.
func (j *Journal) Verify() error {
	j.segments.mu.Lock()
	defer j.segments.mu.Unlock()
	for _, log := range j.segments.open() {
		if err := wal.ReplayUpTo(j.set.Dir, log.Segment, log.Synced(), func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}
