// Package watch tells subscribers what each commit did to the keys they follow.
//
// The Hub takes each commit once, under the writer lock, in constant time. The
// committer gives that lock up and then calls Deliver, which works out each
// watcher's changes. A change comes out of a watcher once its commit is visible,
// and a watcher that falls behind is ended, so nobody ever waits for one.
package watch

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
)

// Store is how the hub sees the store.
type Store interface {
	// Visible returns the newest commit that readers may see.
	Visible() uint64
	// ReadLatest calls read with the newest commit, visible or not.
	ReadLatest(read func(seq uint64, s *snapshot.Snapshot) error) error
}

// Commit is one commit. All of it must stay valid until Deliver returns.
type Commit struct {
	Seq uint64
	// Batch is its rows in the order they were written, unless it was too large
	// for the log. Spilled is then its runs.
	Batch   []byte
	Spilled *tree.Tree
	// FirstBucket is the first bucket that it created, or 0.
	FirstBucket catalog.Bucket
	// After is the store with the commit in it.
	After snapshot.Snapshot
}

// Hub is the watchers of one open store. It is safe for concurrent use.
type Hub struct {
	store        Store
	backlogLimit int64
	backlog      atomic.Int64 // of all watchers together
	watchers     atomic.Pointer[[]*Watcher]
	stopped      atomic.Pointer[error]
	undelivered  atomic.Int64 // commits that Enqueue has taken

	// delivering is held while watchers are given a commit, or one is started.
	delivering sync.Mutex

	mu    sync.Mutex // held to replace watchers, and for queue
	queue []*Commit
}

// NewHub returns a hub that ends a watcher whose backlog passes a limit.
func NewHub(store Store, backlogBytes int64) *Hub {
	return &Hub{store: store, backlogLimit: backlogBytes}
}

func (h *Hub) list() []*Watcher {
	if list := h.watchers.Load(); list != nil {
		return *list
	}
	return nil
}

// Active reports whether there is a watcher. A committer asks once its commit is
// the latest, so a watcher that comes too late to be seen starts after it.
func (h *Hub) Active() bool { return len(h.list()) > 0 }

// Backlog returns the memory that all watchers hold.
func (h *Hub) Backlog() int64 { return h.backlog.Load() }

// Subscribe follows the keys from start up to end, where an empty side is open, in
// whichever bucket path names. It returns the last commit that is not reported.
func (h *Hub) Subscribe(path []string, start, end []byte) (w *Watcher, since uint64, err error) {
	w = &Watcher{
		hub: h, path: slices.Clone(path), start: slices.Clone(start), end: slices.Clone(end),
		signal: make(chan struct{}, 1),
	}
	h.delivering.Lock()
	defer h.delivering.Unlock()
	h.edit(func(list []*Watcher) []*Watcher { return append(list, w) })
	err = h.store.ReadLatest(func(seq uint64, s *snapshot.Snapshot) error {
		w.since = seq
		return fault.Guard(func() (err error) {
			w.bucket, err = s.Bucket(path)
			return err
		})
	})
	if err != nil {
		w.Close()
		return nil, 0, err
	}
	return w, w.since, nil
}

// edit replaces the list of watchers with a changed copy.
func (h *Hub) edit(change func([]*Watcher) []*Watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	list := change(slices.Clone(h.list()))
	h.watchers.Store(&list)
}

// Enqueue takes the next commit. The same goroutine must go on to call Deliver.
func (h *Hub) Enqueue(c *Commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queue = append(h.queue, c)
	h.undelivered.Add(1)
}

// Deliver returns once every commit enqueued before it has reached the watchers.
func (h *Hub) Deliver() {
	h.delivering.Lock()
	defer h.delivering.Unlock()
	h.mu.Lock()
	queue := h.queue
	h.queue = nil
	h.mu.Unlock()
	for _, c := range queue {
		catalogChanged := c.changesCatalog()
		for _, w := range h.list() {
			if w.since < c.Seq {
				w.receive(c, catalogChanged)
			}
		}
	}
	h.undelivered.Add(-int64(len(queue)))
	if h.stopped.Load() != nil {
		h.Wake()
	}
}

// stoppedFor returns the error of Stop, once no commit is on its way to the watchers.
func (h *Hub) stoppedFor() error {
	if err := h.stopped.Load(); err != nil && h.undelivered.Load() == 0 {
		return *err
	}
	return nil
}

// Wake tells the watchers that more commits are visible.
func (h *Hub) Wake() {
	for _, w := range h.list() {
		w.wake()
	}
}

// Stop ends every watcher with err, after the changes that are visible. It is for
// when no later commit will be, and never blocks for long.
func (h *Hub) Stop(err error) {
	h.stopped.CompareAndSwap(nil, &err)
	h.Wake()
}

// Close closes every watcher.
func (h *Hub) Close() {
	for _, w := range h.list() {
		w.Close()
	}
}
