package version

import (
	"log/slog"
	"slices"
	"sync"
)

// obsoleteFiles is the files that the durable manifest no longer names. Each
// waits here until no reader has pinned a version that has it.
type obsoleteFiles struct {
	// collecting is held from taking files until they are gone, so that whoever
	// needs their space can wait for it.
	collecting sync.Mutex

	mu    sync.Mutex
	files []obsoleteFile
	bytes int64 // of them all
}

type obsoleteFile struct {
	name  string
	bytes int64
	// The versions from born up to died have the file.
	born, died uint64
	close      func() // or nil
}

func (o *obsoleteFiles) add(file obsoleteFile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.files, o.bytes = append(o.files, file), o.bytes+file.bytes
}

// takeUnpinned asks for the pins only once it has the files, all of which were
// dropped by versions that are already published.
func (o *obsoleteFiles) takeUnpinned(readers Readers) (free []obsoleteFile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.files) == 0 {
		return nil
	}
	pinned := slices.Sorted(readers.Pinned)
	o.files = slices.DeleteFunc(o.files, func(file obsoleteFile) bool {
		if i, _ := slices.BinarySearch(pinned, file.born); i < len(pinned) && pinned[i] < file.died {
			return false
		}
		free, o.bytes = append(free, file), o.bytes-file.bytes
		return true
	})
	return free
}

// Obsolete returns the number and the size of the files that wait for Collect.
func (s *Set) Obsolete() (count int, bytes int64) {
	s.obsolete.mu.Lock()
	defer s.obsolete.mu.Unlock()
	return len(s.obsolete.files) + s.copies.count(), s.obsolete.bytes
}

// Collect closes the obsolete files that no reader here has pinned, and removes those that
// no follower has either. A follower removes none.
func (s *Set) Collect() {
	s.obsolete.collecting.Lock()
	defer s.obsolete.collecting.Unlock()
	s.Dir.RemoveLeftovers()
	s.dropUnwantedCopies()
	for _, file := range s.obsolete.takeUnpinned(s.readers) {
		if file.close != nil {
			file.close()
		}
		switch {
		case s.folder.access == Follow:
		case s.followed(file.born, file.died):
			file.close = nil
			s.obsolete.add(file)
		default:
			s.remove(file.name)
		}
	}
}

// remove deletes a closed file. After a transient failure the next Collect tries
// again, and after any other the next Open does.
func (s *Set) remove(name string) {
	if s.spares(name) {
		return
	}
	if err := s.Dir.Discard(name); err != nil {
		s.log.Warn("drey: cannot remove an unused file", slog.Any("error", err))
	}
}
