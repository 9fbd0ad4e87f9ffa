package watch

import (
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// A router knows which keys concern each watcher, and so finds the watchers that a
// commit touches without looking at the others. The hub's delivering lock guards it.
type router struct {
	index index
	// touched is the watchers of the commit that is being routed.
	touched []*Watcher
	// point is the memory of the last result of pointAt.
	point []byte
}

// A route is the router's record of one watcher.
type route struct {
	// bucket is the one that the watcher's path names, or 0.
	bucket    catalog.Bucket
	interests []*interest
	touch     touch
}

// A touch is how a commit concerns a watcher.
type touch struct {
	seq uint64
	// path is set if the watcher's path may now name another bucket.
	path bool
	// The batch has no row for the watched keys outside these offsets.
	from, to int
}

// bind makes the watcher follow the bucket that its path names in s.
func (r *router) bind(w *Watcher, s *snapshot.Snapshot) error {
	r.unbind(w)
	bucket := catalog.Root
	for _, name := range w.path {
		r.add(&interest{span: row.Point(bucket.ChildKey(name)), watcher: w, inPath: true})
		child, err := s.Child(bucket, name)
		if child == 0 {
			return err
		}
		bucket = child
	}
	w.route.bucket = bucket
	if span := w.keysIn(bucket); !span.Empty() {
		r.add(&interest{span: span, watcher: w})
	}
	return nil
}

func (r *router) add(n *interest) {
	r.index.add(n)
	n.watcher.route.interests = append(n.watcher.route.interests, n)
}

// unbind makes the watcher follow nothing.
func (r *router) unbind(w *Watcher) {
	for _, n := range w.route.interests {
		r.index.remove(n)
	}
	w.route.bucket, w.route.interests = 0, nil
}

// find returns the watchers that a commit may concern, each with its touch set.
func (r *router) find(c *Commit) (touched []*Watcher) {
	if c.Spilled == nil {
		r.findInBatch(c)
	} else if fault.Guard(func() error { return r.findInRuns(c) }) != nil {
		r.touchSpan(c, row.All, nil, 0, 0) // those who need the damaged part meet it again
	}
	touched, r.touched = r.touched, nil
	return touched
}

func (r *router) findInBatch(c *Commit) {
	var written row.Row
	for from := 0; from < len(c.Batch); {
		to := from + written.Decode(c.Batch[from:])
		switch written.Kind {
		case row.Prune:
		case row.RangeDelete:
			r.touchSpan(c, written.Span(), nil, from, to)
		default:
			r.touchSpan(c, r.pointAt(written.Key), nil, from, to)
		}
		from = to
	}
}

// findInRuns leaps between the commit's rows and the starts of interests, so it takes
// as many steps as there are of the fewer.
func (r *router) findInRuns(c *Commit) error {
	var rows tree.Merged
	written := snapshot.Snapshot{Spilled: c.Spilled.Runs}
	written.Rows(&rows, row.All, table.Lazy)
	for _, deleted := range rows.DeletedIn(row.All) {
		r.touchSpan(c, deleted, nil, 0, 0)
	}
	var from []byte
	for at := rows.SeekGE(nil); at != nil; {
		r.touchSpan(c, r.pointAt(at.Key), from, 0, 0)
		from = r.index.startAfter(at.Key)
		if from == nil {
			break
		}
		at = rows.Next()
		if at != nil && row.Less(at.Key, from) {
			at = rows.SeekGE(from)
		}
	}
	return rows.Err()
}

// pointAt is row.Point, valid until its next call.
func (r *router) pointAt(key []byte) row.Span {
	r.point = append(append(r.point[:0], key...), 0)
	return row.Span{Start: key, End: r.point}
}

// touchSpan notes that the commit writes in span, between two offsets of its batch.
// It passes over the interests that start before least.
func (r *router) touchSpan(c *Commit, span row.Span, least []byte, from, to int) {
	r.index.overlapping(span, least, func(n *interest) {
		if n.watcher.since >= c.Seq {
			return
		}
		t := &n.watcher.route.touch
		if t.seq != c.Seq {
			*t = touch{seq: c.Seq, from: from}
			r.touched = append(r.touched, n.watcher)
		}
		t.path, t.to = t.path || n.inPath, to
	})
}

// follow moves a touched watcher past a commit, and returns what it is to be told.
func (r *router) follow(w *Watcher, c *Commit) (*report, error) {
	before, t := w.route.bucket, w.route.touch
	if t.path {
		if err := r.bind(w, &c.After); err != nil {
			return nil, err
		}
	}
	after, told := w.route.bucket, newReport(c)
	erased, err := c.erased(before, after)
	if err != nil {
		return nil, err
	}
	if before != 0 && !erased {
		told.addWrites(before, w.keysIn(before), c.Batch[t.from:t.to])
	}
	if before != 0 && after != before {
		told.sections = append(told.sections, section{source: deletion})
	}
	switch {
	case after == before || after == 0:
	case c.FirstBucket != 0 && after >= c.FirstBucket:
		told.addWrites(after, w.keysIn(after), c.Batch)
	default:
		told.addContents(after, w.keysIn(after), c.After) // it was moved here, with all its keys
	}
	return told, nil
}

// erased reports whether a large commit has deleted the bucket that a path named
// before. That may leave a tombstone for each key, which is not a change of its own.
func (c *Commit) erased(before, after catalog.Bucket) (bool, error) {
	if c.Spilled == nil || before == 0 || before == after {
		return false, nil
	}
	parent, err := c.After.Get(before.ParentKey(), table.Lazy)
	return parent == nil, err
}
