package engine

import (
	"math"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
)

// foundChild is the bucket that a slot's readers last looked up or listed. Most programs
// begin every transaction with the same one, which would else double the cost of a Get.
// One that lists buckets mostly goes on to open each.
type foundChild struct {
	// seq is the commit of the view that it was found in. Merges change no row.
	seq    uint64
	parent catalog.Bucket
	name   []byte
	number catalog.Bucket
}

// Child returns the number of parent's child with that name, or 0.
func (t *Txn) Child(parent catalog.Bucket, name string) (catalog.Bucket, error) {
	last, onlyReads := &t.child, t.mode == Read && t.err == nil
	if onlyReads && last.number != 0 && last.seq == t.view.seq && last.parent == parent && string(last.name) == name {
		return last.number, nil
	}
	t.key = parent.AppendChildKey(t.key[:0], name)
	number, err := t.Number(t.key)
	if onlyReads && number != 0 {
		*last = foundChild{t.view.seq, parent, append(last.name[:0], name...), number}
	}
	if t.recorder != nil && number != 0 {
		t.recorder.Met(parent, name, number)
	}
	return number, err
}

// Name is Key for a cursor over the children of parent.
func (c *Cursor) Name(parent catalog.Bucket) []byte {
	name, t := c.Key(), c.txn
	if name == nil || t.mode != Read || c.row.Kind != row.Inline {
		return name
	}
	// A failure here is met again when the child is looked up.
	t.child.number = 0
	_ = fault.Guard(func() error {
		number, err := catalog.Parse(c.row.Payload)
		t.child = foundChild{t.view.seq, parent, append(t.child.name[:0], name...), number}
		return err
	})
	return name
}

// childlessBuckets is a series of buckets, from first up to end, in which a slot's readers
// have found no children. In most stores one such series has every bucket but the root.
type childlessBuckets struct {
	seq        uint64
	first, end catalog.Bucket
}

// HasChildren reports whether a bucket has any. A failure sticks.
func (t *Txn) HasChildren(bucket catalog.Bucket) bool {
	known, end := &t.childless, bucket+1
	if t.mode == Read {
		if known.seq == t.view.seq && known.first <= bucket && bucket < known.end {
			return false
		}
		end = math.MaxUint64
	}
	t.Scan(t.childKeys(bucket, end), 0, KeysOnly, func(key, _ []byte) bool {
		parent, err := catalog.ParentIn(key)
		end, _ = parent, t.Fail(err)
		return false
	})
	if t.mode == Read && t.err == nil && end > bucket {
		*known = childlessBuckets{t.view.seq, bucket, end}
	}
	return end == bucket
}

// childKeys returns the span of the children of the buckets from first up to end. It is valid
// for as long as one from Keys.
func (t *Txn) childKeys(first, end catalog.Bucket) row.Span {
	t.key = first.AppendChildKey(t.key[:0], "")
	middle := len(t.key)
	t.key = end.AppendChildKey(t.key, "")
	return row.Span{Start: t.key[:middle:middle], End: t.key[middle:]}
}
