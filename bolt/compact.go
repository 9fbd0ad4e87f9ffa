package bolt

import (
	"time"

	"github.com/dreydb/drey"
)

// Compact copies all of src into dst, which must have none of its top-level
// buckets. It commits before a transaction's keys and values pass txMaxSize
// bytes, or once if that is 0.
//
// Drey gives space back by itself, so there is no need to do this for space.
func Compact(dst, src *DB, txMaxSize int64) error {
	to, err := dst.Begin(true)
	if err != nil {
		return err
	}
	c := compaction{tx: to, limit: txMaxSize}
	defer func() { _ = c.tx.Rollback() }()
	if err := src.View(func(from *Tx) error { return c.copy(from.inner.Root()) }); err != nil {
		return err
	}
	return c.tx.Commit()
}

// A compaction copies through Drey's own buckets, to keep what this package
// cannot make: expiry, and a key with the name of a bucket.
type compaction struct {
	tx          *Tx
	path        [][]byte // of the bucket being copied
	size, limit int64
}

// target returns the bucket being filled.
func (c *compaction) target() *Bucket {
	b := c.tx.rootBucket()
	for _, name := range c.path {
		b = b.Bucket(name)
	}
	return b
}

// makeRoom is target, in a transaction that can take so many more bytes.
func (c *compaction) makeRoom(bytes int) (*Bucket, error) {
	if c.size += int64(bytes); c.limit != 0 && c.size > c.limit {
		db := c.tx.db
		if err := c.tx.Commit(); err != nil {
			return nil, err
		}
		next, err := db.Begin(true)
		if err != nil {
			return nil, err
		}
		c.tx, c.size = next, int64(bytes)
	}
	if b := c.target(); b != nil {
		return b, nil
	}
	return nil, ErrBucketNotFound // another writer has deleted it
}

func (c *compaction) copy(from drey.Bucket) error {
	for names := from.Buckets(); names.Next(); {
		if err := c.copyChild(from, names.Key()); err != nil {
			return err
		}
	}
	for key, value := range from.Scan(drey.Range{}) {
		expiry, err := from.Expiry(key)
		if err == nil {
			err = c.put(key, value, expiry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *compaction) put(key, value []byte, expiry time.Time) error {
	to, err := c.makeRoom(len(key) + len(value))
	if err != nil {
		return err
	}
	c.tx.grow()
	if err := to.inner.Put(key, value); err != nil || expiry.IsZero() {
		return err
	}
	return to.inner.Expire(key, expiry)
}

func (c *compaction) copyChild(parent drey.Bucket, name []byte) error {
	from, err := parent.Bucket(string(name))
	if err != nil {
		return err
	}
	sequence, err := from.Sequence()
	if err != nil {
		return err
	}
	into, err := c.makeRoom(len(name))
	if err != nil {
		return err
	}
	to, err := into.CreateBucket(name)
	if err == nil && sequence != 0 {
		err = to.SetSequence(sequence)
	}
	if err != nil {
		return err
	}
	c.path = append(c.path, name)
	err = c.copy(from)
	c.path = c.path[:len(c.path)-1]
	return err
}
