package engine

import (
	"bytes"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// capture collects one commit's changes for one watcher. It copies no more than
// the watcher's backlog allows, and never waits for it.
type capture struct {
	*Watcher
	txn     *Txn // on the view after the commit
	writes  *writeSet
	spilled *tree.Tree // what it wrote, if it was large
	changes []Change
	room    int64
	err     error
}

// notifyWatchers queues the latest commit's changes, under the writer lock.
func (e *Engine) notifyWatchers(writes *writeSet, spilled *tree.Tree) {
	ws := &e.watchers
	ws.mu.Lock()
	defer ws.mu.Unlock()
	t := e.hold()
	defer t.release()
	catalogChanged := spilled != nil
	for r := range writes.rows {
		catalogChanged = catalogChanged || catalog.Span.Contains(r.Key)
	}
	for _, w := range ws.list {
		w.mu.Lock()
		c := capture{Watcher: w, txn: t, writes: writes, spilled: spilled, room: e.config.BacklogBytes - w.backlog, err: w.err}
		w.mu.Unlock()
		if c.err == nil && w.since < t.view.seq {
			w.since, t.err = t.view.seq, nil
			c.deliver(guarded(func() error { return c.collect(catalogChanged) }))
		}
	}
}

func (c *capture) collect(catalogChanged bool) (err error) {
	before := c.bucket
	if catalogChanged {
		if c.bucket, err = c.txn.resolve(c.path); err != nil {
			return err
		}
	}
	if before != 0 {
		c.collectWrites(before)
	}
	if c.bucket == before {
		return c.err
	}
	if before != 0 {
		c.add(Change{Kind: BucketDeleted})
	}
	switch created := c.writes.firstBucket != 0 && c.bucket >= c.writes.firstBucket; {
	case c.bucket == 0:
	case created:
		c.collectWrites(c.bucket)
	default:
		c.collectContents(c.bucket) // it was moved here, with all its keys
	}
	return c.err
}

// collectWrites adds what the commit wrote in a bucket.
func (c *capture) collectWrites(bucket catalog.Bucket) {
	span, prefix := c.span(bucket)
	if span.Empty() {
		return
	}
	if c.spilled == nil {
		for r := range c.writes.rows {
			if r.Kind == row.RangeDelete {
				c.addRange(r.Span(), span, prefix)
			} else if r.Kind != row.Prune && span.Contains(r.Key) {
				c.addRow(r, prefix)
			}
			if c.err != nil {
				return
			}
		}
		return
	}
	// The order of a large commit's writes is gone, so give their net effect.
	var rows tree.Merged
	rows.Reset(span)
	rows.AddRuns(c.spilled.Runs, table.Lazy)
	for _, deleted := range rows.DeletedIn(bucket.Whole()) {
		c.addRange(deleted, span, prefix)
	}
	c.addAll(&rows, prefix, true)
}

func (c *capture) collectContents(bucket catalog.Bucket) {
	span, prefix := c.span(bucket)
	var rows tree.Merged
	rows.Reset(span)
	rows.AddMemtable(c.txn.view.active, table.Lazy)
	rows.AddMemtable(c.txn.view.frozen, table.Lazy)
	rows.AddRuns(c.txn.view.tree().Runs, table.Lazy)
	c.addAll(&rows, prefix, false)
}

func (c *capture) addAll(rows *tree.Merged, prefix int, deadToo bool) {
	var now int64
	if !deadToo && c.txn.view.expiring() {
		now = c.engine.now()
	}
	for r := rows.SeekGE(nil); r != nil && c.err == nil; r = rows.Next() {
		if deadToo || r.Live(now) {
			c.addRow(r, prefix)
		}
	}
	c.err = combine(c.err, rows.Err())
}

func (c *capture) addRange(deleted, watched row.Span, prefix int) {
	// One that starts at the bare prefix, or before, deletes the bucket itself.
	if !deleted.Overlaps(watched) || !row.Less(watched.Start[:prefix], deleted.Start) {
		return
	}
	deleted = deleted.Intersect(watched)
	change := Change{Kind: RangeDeleted}
	if start := deleted.Start[prefix:]; !bytes.Equal(start, []byte{0}) {
		change.Range.Start = bytes.Clone(start)
	}
	if bytes.HasPrefix(deleted.End, watched.Start[:prefix]) {
		change.Range.End = bytes.Clone(deleted.End[prefix:])
	}
	c.add(change)
}

func (c *capture) addRow(r *row.Row, prefix int) {
	change := Change{Kind: KeyDeleted, Key: bytes.Clone(r.Key[prefix:]), Expiry: r.Expiry()}
	if r.Kind != row.Tombstone {
		if p, err := blob.ParsePointer(r.Body()); r.Kind.IsPointer() && err == nil && p.Length > c.room {
			c.err = ErrLagged // without reading it
			return
		}
		value, err := c.txn.value(r)
		change.Kind, change.Value, c.err = KeyPut, append([]byte{}, value...), err
	}
	c.add(change)
}

func (c *capture) add(change Change) {
	if c.room -= change.bytes(); c.room < 0 && c.err == nil {
		c.err = ErrLagged
	}
	change.seq = c.txn.view.seq
	c.changes = append(c.changes, change)
}

// deliver queues the whole commit, or else ends the watcher after the one before.
func (c *capture) deliver(err error) {
	if err == nil && len(c.changes) == 0 {
		return
	}
	defer c.wake()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Watcher.err = err; err == nil {
		c.changes[len(c.changes)-1].Last = true
		for _, change := range c.changes {
			c.queue = append(c.queue, change)
			c.hold(change.bytes())
		}
	}
}
