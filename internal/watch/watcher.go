package watch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
)

// The errors that end a watcher.
var (
	ErrClosed = errors.New("drey: store is closed")
	ErrLagged = errors.New("drey: watcher fell too far behind; read the range again and watch anew")
)

// Watcher is a queue of changes. It is safe for concurrent use.
type Watcher struct {
	hub        *Hub
	path       []string
	start, end []byte
	signal     chan struct{} // something has changed; holds one
	waiting    atomic.Int32  // calls of Next under way

	// These are guarded by the hub's delivering lock.
	route route
	since uint64 // the last commit before it started

	// reading is held to take anything out of queue, which may mean reading files.
	// It comes before mu, and no committer takes it.
	reading sync.Mutex

	mu      sync.Mutex
	queue   []*delivery
	backlog int64 // bytes that queue counts for
	err     error // to return once queue is empty
	// holding counts the held commits in queue. While there are any, patience runs
	// until due, and called says whether Next has been called since it started.
	holding  int
	patience *time.Timer
	due      time.Time
	called   bool
}

func (w *Watcher) keysIn(bucket catalog.Bucket) row.Span {
	span, _ := bucket.Keys(nil, w.start, w.end)
	return span
}

// Next returns the next change, and waits for one if need be.
func (w *Watcher) Next(ctx context.Context) (Change, error) {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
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
	w.reading.Lock()
	defer w.reading.Unlock()
	d, err := w.ready()
	if d == nil {
		return Change{}, false, err
	}
	change, err = d.take()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.called = true
	switch {
	case err != nil:
		w.endAt(0, err)
	case change.Last:
		w.release(d)
		w.queue[0], w.queue = nil, w.queue[1:]
	default:
		w.recount(d, max(d.bytes-change.bytes(), 0))
	}
	return change, err == nil, err
}

// ready returns the first delivery if its commit is visible. If not, it returns the
// error that has ended the watcher, if any.
func (w *Watcher) ready() (*delivery, error) {
	stopped := w.hub.stoppedFor() // first, so that all that came before it is seen
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.queue) == 0 && w.err != nil:
		return nil, w.err
	case len(w.queue) == 0 || w.queue[0].seq > w.hub.store.Visible():
		return nil, stopped
	}
	return w.queue[0], nil
}

func (w *Watcher) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// receive queues a delivery, or else ends the watcher with err after the commit before.
// It reports whether the watcher goes on.
func (w *Watcher) receive(d *delivery, err error) (live bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.err != nil: // it has ended meanwhile
	case err != nil:
		w.err = err
	case d != nil:
		w.push(d)
	}
	return w.err == nil
}

// Close ends the watcher, and wakes Next with ErrClosed. Once it returns, the watcher
// reads no file.
func (w *Watcher) Close() {
	w.reading.Lock()
	w.mu.Lock()
	w.endAt(0, ErrClosed)
	w.mu.Unlock()
	w.reading.Unlock()
	w.wake()
	w.hub.unsubscribe(w)
}
