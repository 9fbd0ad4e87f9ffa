package watch

import (
	"bytes"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// changesCatalog reports whether a path may name another bucket after the commit.
func (c *Commit) changesCatalog() bool {
	changed := c.Spilled != nil
	row.Each(c.Batch, func(r *row.Row) bool {
		changed = changed || catalog.Span.Contains(r.Key)
		return !changed
	})
	return changed
}

// A collector works out one commit's changes for one watcher. It copies no more
// than the watcher has room for, and keeps its first failure.
type collector struct {
	watcher *Watcher
	commit  *Commit
	changes []Change
	room    int64
	err     error

	// span is the watched keys of one bucket, which share a prefix of that size.
	span   row.Span
	prefix int
}

func (c *collector) collect(catalogChanged bool) (err error) {
	w := c.watcher
	before := w.bucket
	if catalogChanged {
		w.bucket, err = c.commit.After.Bucket(w.path)
		if err != nil {
			return err
		}
	}
	if before != 0 {
		c.addWrites(before)
	}
	if w.bucket == before {
		return c.err
	}
	if before != 0 {
		c.add(Change{Kind: BucketDeleted})
	}
	switch created := c.commit.FirstBucket != 0 && w.bucket >= c.commit.FirstBucket; {
	case w.bucket == 0:
	case created:
		c.addWrites(w.bucket)
	default:
		c.addContents(w.bucket) // it was moved here, with all its keys
	}
	return c.err
}

func (c *collector) enter(bucket catalog.Bucket) {
	c.span, _ = bucket.Keys(nil, c.watcher.start, c.watcher.end)
	c.prefix = bucket.Size()
}

// addWrites adds what the commit wrote in a bucket.
func (c *collector) addWrites(bucket catalog.Bucket) {
	c.enter(bucket)
	switch {
	case c.span.Empty():
	case c.commit.Spilled != nil:
		c.addNetEffect(bucket)
	default:
		row.Each(c.commit.Batch, func(r *row.Row) bool {
			if r.Kind == row.RangeDelete {
				c.addRange(r.Span())
			} else if r.Kind != row.Prune && c.span.Contains(r.Key) {
				c.addRow(r)
			}
			return c.err == nil
		})
	}
}

// addNetEffect is addWrites for a large commit, the order of whose writes is gone.
func (c *collector) addNetEffect(bucket catalog.Bucket) {
	var rows tree.Merged
	written := snapshot.Snapshot{Spilled: c.commit.Spilled.Runs}
	written.Rows(&rows, c.span, table.Lazy)
	for _, deleted := range rows.DeletedIn(bucket.Whole()) {
		c.addRange(deleted)
	}
	for r := rows.SeekGE(nil); r != nil && c.err == nil; r = rows.Next() {
		c.addRow(r)
	}
	c.err = fault.Combine(c.err, rows.Err())
}

func (c *collector) addContents(bucket catalog.Bucket) {
	c.enter(bucket)
	err := c.commit.After.Each(c.span, table.Lazy, func(r *row.Row) bool {
		c.addRow(r)
		return c.err == nil
	})
	c.err = fault.Combine(c.err, err)
}

func (c *collector) addRange(deleted row.Span) {
	// One that starts at the bare prefix, or before, deletes the bucket itself.
	prefix := c.span.Start[:c.prefix]
	if !deleted.Overlaps(c.span) || !row.Less(prefix, deleted.Start) {
		return
	}
	deleted = deleted.Intersect(c.span)
	change := Change{Kind: RangeDeleted}
	if start := deleted.Start[c.prefix:]; !bytes.Equal(start, row.MinKey) {
		change.Range.Start = bytes.Clone(start)
	}
	if bytes.HasPrefix(deleted.End, prefix) {
		change.Range.End = bytes.Clone(deleted.End[c.prefix:])
	}
	c.add(change)
}

func (c *collector) addRow(r *row.Row) {
	change := Change{Kind: KeyDeleted, Key: bytes.Clone(r.Key[c.prefix:]), Expiry: r.Expiry()}
	switch {
	case c.err != nil:
	case r.Kind == row.Tombstone:
	case r.Kind.IsPointer() && valueLength(r) > c.room:
		c.err = ErrLagged // without reading it
	default:
		change.Kind = KeyPut
		change.Value, c.err = c.commit.After.Value(r)
	}
	c.add(change)
}

func valueLength(r *row.Row) int64 {
	p, _ := blob.ParsePointer(r.Body()) // reading the value reports a malformed one
	return p.Length
}

func (c *collector) add(change Change) {
	c.room -= change.bytes()
	if c.room < 0 && c.err == nil {
		c.err = ErrLagged
	}
	change.seq = c.commit.Seq
	c.changes = append(c.changes, change)
}
