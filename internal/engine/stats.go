package engine

import (
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/memtable"
)

// counters are kept for Stats alone.
type counters struct {
	manifestBytes                             atomic.Int64
	syncs, conflicts, flushes, merges, slowed atomic.Int64
}

// Stats is documented where the public package repeats it.
type Stats struct {
	DiskBytes, GarbageBytes  int64
	MemoryBytes, PinnedBytes int64
	OpenTransactions         int

	Runs, Tables, ValueFiles int

	Commits, Syncs, Conflicts int64
	Flushes, Merges           int64
	BytesWritten              int64
	WriteDelay                time.Duration

	BackgroundError error
}

// Stats measures the store. It does no I/O, and waits for none.
func (e *Engine) Stats() Stats {
	c, v := &e.counters, e.views.visible.Load()
	survey := e.survey(v.tree())
	_, trashBytes := e.trash.size()
	s := Stats{
		DiskBytes:    survey.Bytes() + trashBytes + e.reserve.held.Load() + c.manifestBytes.Load(),
		GarbageBytes: survey.Garbage() + trashBytes,
		Runs:         len(v.tree().Runs), Tables: len(v.tree().Tables()), ValueFiles: len(survey.Values),
		Commits: int64(v.seq), Syncs: c.syncs.Load(), Conflicts: c.conflicts.Load(),
		Flushes: c.flushes.Load(), Merges: c.merges.Load(),
		BytesWritten: e.dir.BytesWritten.Load(), WriteDelay: time.Duration(c.slowed.Load()),
		BackgroundError: e.stopped(),
	}
	for _, log := range e.journal.open.all() {
		s.DiskBytes += log.FileBytes()
	}
	if err := e.settler.failure.Load(); err != nil && s.BackgroundError == nil {
		s.BackgroundError = *err
	}
	const fileBytes = 512 // of heap, for each that is open
	s.MemoryBytes = e.dir.MemoryBytes() + c.manifestBytes.Load() + fileBytes*int64(s.Tables+s.ValueFiles)
	e.countMemtables(&s)
	s.PinnedBytes += e.watchers.backlog.Load()
	return s
}

// countMemtables counts each memtable once: as the store's while it is current,
// and as pinned if only transactions still hold it.
func (e *Engine) countMemtables(s *Stats) {
	counted := map[*memtable.Table]bool{nil: true}
	count := func(v *view) (bytes int64) {
		for _, table := range []*memtable.Table{v.active.Table(), v.frozen.Table()} {
			if !counted[table] {
				counted[table] = true
				bytes += table.Bytes()
			}
		}
		return bytes
	}
	s.MemoryBytes += count(e.views.latest.Load())
	for t, v := range e.views.inUse {
		if !t.background.Load() {
			s.OpenTransactions++
			s.PinnedBytes += t.heldBytes.Load() + count(v)
		}
	}
}
