package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
)

// ChangeKind is what a commit did.
type ChangeKind uint8

// The kinds of change.
const (
	KeyPut ChangeKind = iota + 1
	KeyDeleted
	RangeDeleted
	BucketDeleted
)

// Change is one thing that a commit did, in the user's keys.
type Change struct {
	Kind       ChangeKind
	Key, Value []byte
	Expiry     int64
	Range      row.Span // where nil is open
	Last       bool     // of its commit
	seq        uint64
}

func (c *Change) bytes() int64 {
	return int64(128 + len(c.Key) + len(c.Value) + len(c.Range.Start) + len(c.Range.End))
}

// Watcher is a queue of changes. The committer fills it (capture.go), and each
// change comes out once its commit is visible.
type Watcher struct {
	engine     *Engine
	path       []string
	start, end []byte
	signal     chan struct{} // something has changed; holds one
	ended      chan struct{}

	// Guarded by the list's lock.
	bucket catalog.Bucket // that path names, or 0
	since  uint64         // the last commit that it has been shown

	mu      sync.Mutex
	queue   []Change
	backlog int64 // bytes in queue
	err     error // to return once queue is empty
}

// watchers is the list of open watchers.
type watchers struct {
	count   atomic.Int64 // len(list), and those about to be
	backlog atomic.Int64 // of all together

	mu   sync.Mutex
	list []*Watcher
}

// Watch follows the keys from start up to end, where an empty side is open, in
// whichever bucket path names.
func (e *Engine) Watch(path []string, start, end []byte) (*Watcher, error) {
	w := &Watcher{engine: e, path: slices.Clone(path), start: slices.Clone(start), end: slices.Clone(end)}
	w.signal, w.ended = make(chan struct{}, 1), make(chan struct{})
	err := e.call(context.Background(), func(context.Context) error {
		seq, err := e.register(w)
		if err != nil {
			return err
		}
		// A transaction begun after Watch must see all that the watcher does not.
		return e.await(seq, true)
	})
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (e *Engine) register(w *Watcher) (seq uint64, err error) {
	ws := &e.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.list = append(ws.list, w)
	ws.count.Add(1) // before the view, so that every commit is in that or is captured
	t := e.hold()
	defer t.release()
	w.since = t.view.seq
	w.bucket, err = t.resolve(w.path)
	return w.since, err
}

// resolve returns the bucket that path names, or 0.
func (t *Txn) resolve(path []string) (bucket catalog.Bucket, err error) {
	bucket = catalog.Root
	for i := 0; i < len(path) && bucket != 0; i++ {
		bucket, err = t.Child(bucket, path[i])
	}
	return bucket, err
}

func (ws *watchers) wake() {
	if ws.count.Load() > 0 {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		for _, w := range ws.list {
			w.wake()
		}
	}
}

func (w *Watcher) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

func (ws *watchers) closeAll() {
	ws.mu.Lock()
	list := slices.Clone(ws.list)
	ws.mu.Unlock()
	for _, w := range list {
		w.Close()
	}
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
		case <-w.ended:
		case <-w.engine.halted:
		case <-ctx.Done():
			return Change{}, ctx.Err()
		}
	}
}

func (w *Watcher) poll() (change Change, ok bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 && w.err != nil {
		return Change{}, false, w.err
	}
	if len(w.queue) == 0 || w.queue[0].seq > w.engine.views.visible.Load().seq {
		return Change{}, false, w.engine.stopped()
	}
	change = w.queue[0]
	w.queue[0] = Change{}
	w.queue = w.queue[1:]
	w.hold(-change.bytes())
	return change, true, nil
}

func (w *Watcher) hold(bytes int64) {
	w.backlog += bytes
	w.engine.watchers.backlog.Add(bytes)
}

// Close ends the watcher, and wakes Next with ErrClosed.
func (w *Watcher) Close() {
	ws := &w.engine.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if i := slices.Index(ws.list, w); i >= 0 {
		ws.list = slices.Delete(ws.list, i, i+1)
		ws.count.Add(-1)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.queue, w.err = nil, ErrClosed
		w.hold(-w.backlog)
		close(w.ended)
	}
}

// span returns the watched keys of a bucket, and the size of their prefix.
func (w *Watcher) span(bucket catalog.Bucket) (row.Span, int) {
	span, _ := bucket.Keys(nil, w.start, w.end)
	return span, bucket.Size()
}
