// Package watch tells subscribers what each commit did to the keys they follow.
//
// The Hub takes each commit once, under the writer lock, in constant time. The
// committer gives that lock up and then calls Deliver, which finds the watchers
// that the commit touches (route.go), and where the changes of each lie (report.go).
// Those are copied if they are few, and otherwise read as they are asked for
// (backlog.go). A change comes out of a watcher once its commit is visible, and a
// watcher that falls behind is ended, so nobody ever waits for one.
package watch

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	// Version numbers the files of After. See Hub.Pinned.
	Version uint64
}

// Limits says when a watcher has fallen behind.
type Limits struct {
	// BacklogBytes is the most memory that it may have waiting.
	BacklogBytes int64
	// Patience is the least time for which it holds a large commit with no call of
	// Next. The most is twice that.
	Patience time.Duration
}

// Hub is the watchers of one open store. It is safe for concurrent use.
type Hub struct {
	store       Store
	limits      Limits
	backlog     atomic.Int64 // of all watchers together
	active      atomic.Bool  // whether watchers has any
	stopped     atomic.Pointer[error]
	undelivered atomic.Int64 // commits that Enqueue has taken
	holds       holds

	// delivering is held while watchers are given a commit, or one starts or closes.
	delivering sync.Mutex
	router     router

	mu       sync.Mutex
	watchers map[*Watcher]struct{}
	queue    []*Commit
	// unseen is the delivered commits that may not be visible yet, in order.
	unseen []audience
}

// An audience is the watchers to wake once a commit is visible.
type audience struct {
	seq      uint64
	watchers []*Watcher
}

// NewHub returns a hub with no watchers.
func NewHub(store Store, limits Limits) *Hub {
	return &Hub{store: store, limits: limits, watchers: map[*Watcher]struct{}{}}
}

func (h *Hub) list() []*Watcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.watchers))
}

// Active reports whether there is a watcher. A committer asks once its commit is
// the latest, so a watcher that comes too late to be seen starts after it.
func (h *Hub) Active() bool { return h.active.Load() }

// Backlog returns the memory that all watchers hold.
func (h *Hub) Backlog() int64 { return h.backlog.Load() }

// Subscribe follows the keys from start up to end, where an empty side is open, in
// whichever bucket path names. It returns the last commit that is not reported.
func (h *Hub) Subscribe(path []string, start, end []byte) (w *Watcher, since uint64, err error) {
	w = &Watcher{
		hub: h, path: slices.Clone(path), start: slices.Clone(start), end: slices.Clone(end),
		signal: make(chan struct{}, 1),
	}
	if err := h.subscribe(w); err != nil {
		w.Close()
		return nil, 0, err
	}
	return w, w.since, nil
}

func (h *Hub) subscribe(w *Watcher) error {
	h.delivering.Lock()
	defer h.delivering.Unlock()
	h.mu.Lock()
	h.watchers[w] = struct{}{}
	h.active.Store(true)
	h.mu.Unlock()
	return h.store.ReadLatest(func(seq uint64, s *snapshot.Snapshot) error {
		w.since = seq
		return fault.Guard(func() error { return h.router.bind(w, s) })
	})
}

func (h *Hub) unsubscribe(w *Watcher) {
	h.delivering.Lock()
	defer h.delivering.Unlock()
	h.router.unbind(w)
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.watchers, w)
	h.active.Store(len(h.watchers) > 0)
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
		h.deliver(c)
	}
	h.undelivered.Add(-int64(len(queue)))
	h.Wake()
	if h.stopped.Load() != nil {
		h.wakeAll()
	}
}

func (h *Hub) deliver(c *Commit) {
	if c.Spilled == nil && catalog.OnlyLapses(c.Batch) {
		return // a watcher is not told when a key lapses, so it is not told of this
	}
	touched := h.router.find(c)
	if len(touched) == 0 {
		return
	}
	for _, w := range touched {
		var d *delivery
		err := fault.Guard(func() error {
			told, err := h.router.follow(w, c)
			if err == nil {
				d, err = w.prepare(c, told)
			}
			return err
		})
		if !w.receive(d, err) {
			h.router.unbind(w)
			w.wake()
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unseen = append(h.unseen, audience{c.Seq, touched})
}

// stoppedFor returns the error of Stop, once no commit is on its way to the watchers.
func (h *Hub) stoppedFor() error {
	if err := h.stopped.Load(); err != nil && h.undelivered.Load() == 0 {
		return *err
	}
	return nil
}

// Wake says that more commits are visible. It wakes only the watchers that they touch.
func (h *Hub) Wake() {
	if !h.Active() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	visible, seen := h.store.Visible(), 0
	for ; seen < len(h.unseen) && h.unseen[seen].seq <= visible; seen++ {
		for _, w := range h.unseen[seen].watchers {
			w.wake()
		}
	}
	h.unseen = slices.Delete(h.unseen, 0, seen)
}

func (h *Hub) wakeAll() {
	for _, w := range h.list() {
		w.wake()
	}
}

// Stop ends every watcher with err, after the changes that are visible. It is for
// when no later commit will be, and never blocks for long.
func (h *Hub) Stop(err error) {
	h.stopped.CompareAndSwap(nil, &err)
	h.wakeAll()
}

// Interrupt ends the watchers that there are now with err, after the changes that they have.
func (h *Hub) Interrupt(err error) {
	h.delivering.Lock()
	defer h.delivering.Unlock()
	for _, w := range h.list() {
		w.receive(nil, err)
		h.router.unbind(w)
		w.wake()
	}
}

// Close closes every watcher.
func (h *Hub) Close() {
	for _, w := range h.list() {
		w.Close()
	}
}
