package tree

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/wire"
)

// Listing is a tree that may still be as the manifest holds it. Decoding
// thousands of tables would be most of the time of Open and a Get, so the first
// few Gets decode only the tables that they need. It is safe for concurrent use.
type Listing struct {
	// Expiring reports whether any row has an expiry.
	Expiring bool

	// whole is nil until something needs all of the tree.
	whole atomic.Pointer[Tree]

	dir *files.Dir
	// src is the encoded tree, which List has found to be well formed.
	src  []byte
	runs []listedRun

	mu   sync.Mutex
	gets int
	// shared is the tables, by number, that must not be decoded twice: those
	// that a Get has used, and those that may have several slices.
	shared map[uint64]*table.Table
}

type listedRun struct {
	// starts is the offset of each slice in the listing's src.
	starts  []uint32
	deletes []Delete
}

// getsBeforeDecoding is few enough that their searches cost less than decoding.
const getsBeforeDecoding = 16

// Listed returns the listing of a tree that is already in memory.
func Listed(t *Tree) *Listing {
	l := &Listing{Expiring: t.Expiring}
	l.whole.Store(t)
	return l
}

// List checks what Tree.Encode wrote. The listing points into src.
func List(dir *files.Dir, src []byte) (*Listing, bool) {
	d := wire.NewDecoder(src)
	l := &Listing{dir: dir, src: src, runs: make([]listedRun, d.Count(2)), shared: map[uint64]*table.Table{}}
	var s Slice
	var t table.Table
	for i := range l.runs {
		starts := make([]uint32, d.Count(table.MetaBytes))
		for j := range starts {
			starts[j] = uint32(d.Offset())
			s.decode(dir, &d, &t)
			l.Expiring = l.Expiring || len(t.Expiries) > 0
		}
		l.runs[i] = listedRun{starts, decodeDeletes(&d)}
	}
	return l, d.Done()
}

// Share makes the listing use the tables that it has in common with an earlier tree, which
// may be open already. It must come before any other use.
func (l *Listing) Share(earlier *Tree) {
	for s := range earlier.Slices() {
		l.shared[s.Table.Ref.Number] = s.Table
	}
	l.Tree()
}

// LastRun returns the greatest ID of the runs that List found.
func (l *Listing) LastRun() uint64 { return uint64(len(l.runs)) }

// Tree returns the whole tree.
func (l *Listing) Tree() *Tree {
	if t := l.whole.Load(); t != nil {
		return t
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.decodeAll()
}

// For returns a tree whose Get is right for key, though maybe for no other.
func (l *Listing) For(key []byte) (t *Tree) {
	t = l.whole.Load()
	if t == nil {
		t = l.decodeFor(key)
	}
	return t
}

func (l *Listing) decodeFor(key []byte) *Tree {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gets++
	if l.gets > getsBeforeDecoding || l.whole.Load() != nil {
		return l.decodeAll()
	}
	var scratch table.Table
	return l.decode(true, func(starts []uint32) []uint32 {
		i := sort.Search(len(starts), func(i int) bool { return row.Less(key, l.slice(starts[i], &scratch).Span.End) })
		return starts[i:min(i+1, len(starts))]
	})
}

func (l *Listing) decodeAll() *Tree {
	if l.whole.Load() == nil {
		l.whole.Store(l.decode(false, func(starts []uint32) []uint32 { return starts }))
		l.shared = nil
	}
	return l.whole.Load()
}

// decode returns the tree of those slices that pick takes from each run.
func (l *Listing) decode(share bool, pick func(starts []uint32) []uint32) *Tree {
	runs := make([]*Run, len(l.runs))
	for i, listed := range l.runs {
		starts := pick(listed.starts)
		runs[i] = &Run{ID: uint64(len(runs) - i), Slices: make([]Slice, len(starts)), Deletes: listed.deletes}
		tables := make([]table.Table, len(starts))
		for j, start := range starts {
			s := l.slice(start, &tables[j])
			if number := s.Table.Ref.Number; l.shared[number] != nil {
				s.Table = l.shared[number]
			} else if share || s.Share < 1 {
				l.shared[number] = s.Table
			}
			runs[i].Slices[j] = s
		}
	}
	return New(runs...)
}

func (l *Listing) slice(start uint32, t *table.Table) (s Slice) {
	d := wire.NewDecoder(l.src[start:])
	s.decode(l.dir, &d, t)
	return s
}

// Close closes every table. Nothing may be reading them.
func (l *Listing) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.shared {
		t.Close()
	}
	if whole := l.whole.Load(); whole != nil {
		for s := range whole.Slices() {
			s.Table.Close()
		}
	}
}
