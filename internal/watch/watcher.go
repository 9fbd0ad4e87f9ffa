package watch

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
)

// The errors that end a watcher.
var (
	ErrClosed = errors.New("drey: store is closed")
	ErrLagged = errors.New("drey: watcher fell too far behind; read the range again and watch anew")
)

// Kind is what a commit did.
type Kind uint8

// The kinds of change.
const (
	KeyPut Kind = iota + 1
	KeyDeleted
	RangeDeleted
	BucketDeleted
)

// Change is one thing that a commit did, in the user's keys.
type Change struct {
	Kind       Kind
	Key, Value []byte
	Expiry     int64
	Range      row.Span // where nil is open
	Last       bool     // of its commit
	seq        uint64
}

func (c *Change) bytes() int64 {
	const overhead = 128
	return int64(overhead + len(c.Key) + len(c.Value) + len(c.Range.Start) + len(c.Range.End))
}

// Watcher is a queue of changes. It is safe for concurrent use.
type Watcher struct {
	hub        *Hub
	path       []string
	start, end []byte
	signal     chan struct{} // something has changed; holds one

	// These are guarded by the hub's delivering lock.
	bucket catalog.Bucket // that path names, or 0
	since  uint64         // the last commit before it started

	mu      sync.Mutex
	queue   []Change
	backlog int64 // bytes in queue
	err     error // to return once queue is empty
}

// Next returns the next change, and waits for one if need be.
func (w *Watcher) Next(ctx context.Context) (Change, error) {
	for {
		if change, ok, err := w.poll(); ok || err != nil {
			w.wake() // another goroutine may be waiting too
			return change, err
		}
		select {
		case <-w.signal:
		case <-ctx.Done():
			return Change{}, ctx.Err()
		}
	}
}

func (w *Watcher) poll() (change Change, ok bool, err error) {
	stopped := w.hub.stoppedFor() // first, so that all that came before it is seen
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 && w.err != nil {
		return Change{}, false, w.err
	}
	if len(w.queue) == 0 || w.queue[0].seq > w.hub.store.Visible() {
		return Change{}, false, stopped
	}
	change = w.queue[0]
	w.queue[0] = Change{}
	w.queue = w.queue[1:]
	w.addBacklog(-change.bytes())
	return change, true, nil
}

func (w *Watcher) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

func (w *Watcher) addBacklog(bytes int64) {
	w.backlog += bytes
	w.hub.backlog.Add(bytes)
}

// receive queues all of a commit's changes, or else ends the watcher after those
// of the commit before.
func (w *Watcher) receive(commit *Commit, catalogChanged bool) {
	w.mu.Lock()
	ended, room := w.err != nil, w.hub.backlogLimit-w.backlog
	w.mu.Unlock()
	if ended {
		return
	}
	c := collector{watcher: w, commit: commit, room: room}
	err := fault.Guard(func() error { return c.collect(catalogChanged) })
	if err == nil && len(c.changes) == 0 {
		return
	}
	defer w.wake()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.err != nil: // it was closed meanwhile
	case err != nil:
		w.err = err
	default:
		c.changes[len(c.changes)-1].Last = true
		w.queue = append(w.queue, c.changes...)
		w.addBacklog(room - c.room)
	}
}

// Close ends the watcher, and wakes Next with ErrClosed.
func (w *Watcher) Close() {
	w.hub.edit(func(list []*Watcher) []*Watcher {
		return slices.DeleteFunc(list, func(other *Watcher) bool { return other == w })
	})
	defer w.wake()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue, w.err = nil, ErrClosed
	w.addBacklog(-w.backlog)
}
