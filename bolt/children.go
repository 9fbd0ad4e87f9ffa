package bolt

import (
	"errors"

	"github.com/dreydb/drey"
	berrors "github.com/dreydb/drey/bolt/errors"
)

// Drey keeps a bucket's keys and its children apart, and bbolt in one space of
// names. So each write must rule out a clash, and each cursor must merge the
// two. Both cost nothing once a bucket is known to have no children.

// presence is what is known of a bucket's children.
type presence uint8

const (
	unknown presence = iota
	none
	some // or there were
)

// A place is where a bucket is.
type place struct {
	parent drey.Bucket
	name   string
}

// Bucket returns the nested bucket with the given name, or nil.
func (b *Bucket) Bucket(name []byte) *Bucket { return b.tx.open(b.inner, name) }

func (tx *Tx) open(parent drey.Bucket, name []byte) *Bucket {
	tx.reading.Lock()
	defer tx.reading.Unlock()
	if b := tx.opened(parent, name); b != nil {
		return b
	}
	inner, err := parent.Bucket(string(name))
	switch {
	case err == nil:
		return tx.handle(parent, name, inner)
	case tx.db != nil && tx.inner.Err() != nil:
		// Few programs expect nil for a bucket that they made. With a handle on
		// which everything fails, they live to be told of the failure.
		return &Bucket{tx: tx, inner: parent}
	}
	return nil
}

// opened returns the handle that an open writer already has, if any.
func (tx *Tx) opened(parent drey.Bucket, name []byte) *Bucket {
	switch w := tx.writes; {
	case w == nil || tx.db == nil:
		return nil
	case w.firstPlace.parent == parent && w.firstPlace.name == string(name):
		return &tx.first
	default:
		return w.others[place{parent, string(name)}]
	}
}

// handle returns a new handle for inner, which is parent's child of that name.
func (tx *Tx) handle(parent drey.Bucket, name []byte, inner drey.Bucket) *Bucket {
	b := &tx.first
	if b.tx != nil {
		b = new(Bucket)
	}
	b.FillPercent, b.tx, b.inner = DefaultFillPercent, tx, inner
	if tx.writes != nil {
		at := place{parent, string(name)}
		tx.remember(at, b)
		if at.parent == tx.inner.Root() {
			b.children = tx.topLevelChildren(at.name, b)
		}
	}
	return b
}

func (tx *Tx) remember(at place, b *Bucket) {
	w := tx.writes
	if b == &tx.first {
		w.firstPlace = at
		return
	}
	if w.others == nil {
		w.others = map[place]*Bucket{}
	}
	w.others[at] = b
}

func (tx *Tx) forget(at place) {
	if w := tx.writes; w.firstPlace == at {
		w.firstPlace = place{}
	} else {
		delete(w.others, at)
	}
}

// topLevelChildren spares a run of small commits from each looking for children.
func (tx *Tx) topLevelChildren(name string, b *Bucket) presence {
	const mostNames, longestName = 1024, 256
	known := &tx.db.known
	switch {
	case known.childless[name]:
		return none
	case tx.writes.reshaped || len(name) > longestName: // what is true now may yet roll back
		return unknown
	case b.mayHaveChildren() || tx.inner.Err() != nil:
		return some
	case known.childless == nil || len(known.childless) >= mostNames:
		known.childless = map[string]bool{}
	}
	known.childless[name] = true
	return none
}

func (b *Bucket) mayHaveChildren() bool {
	if b.children == unknown {
		if b.children = none; b.direct().HasChildren() {
			b.children = some
		}
	}
	return b.children == some
}

// hasChild reports whether name is taken by a bucket. A failure sticks.
func (b *Bucket) hasChild(name []byte) bool {
	if b.children == none || !b.mayHaveChildren() {
		return false
	}
	_, err := b.inner.Bucket(string(name))
	return err == nil
}

// hasKey reports whether name is taken by a key. A failure sticks.
func (b *Bucket) hasKey(name []byte) bool {
	ok, _ := b.inner.Has(name)
	return ok
}

// CreateBucket creates a nested bucket, or gives [ErrBucketExists].
func (b *Bucket) CreateBucket(key []byte) (*Bucket, error) {
	child, created, err := b.ensure(key)
	if err == nil && !created {
		return nil, ErrBucketExists
	}
	return child, err
}

// CreateBucketIfNotExists returns a nested bucket, and creates it if need be.
func (b *Bucket) CreateBucketIfNotExists(key []byte) (*Bucket, error) {
	child, _, err := b.ensure(key)
	return child, err
}

func (b *Bucket) ensure(name []byte) (child *Bucket, created bool, err error) {
	if err := b.tx.mayWrite(); err != nil {
		return nil, false, err
	}
	if len(name) == 0 {
		return nil, false, ErrBucketNameRequired
	}
	if child, err := b.existing(name); child != nil || !errors.Is(err, ErrBucketNotFound) {
		return child, false, err
	}
	inner, err := b.inner.CreateBucket(string(name))
	if err != nil {
		return nil, false, translate(err)
	}
	b.tx.reshape()
	b.tx.grow()
	child = b.tx.handle(b.inner, name, inner)
	b.children, child.children = some, none
	return child, true, nil
}

// existing returns a nested bucket, or the error that bbolt has for its absence.
func (b *Bucket) existing(name []byte) (*Bucket, error) {
	child := b.Bucket(name)
	// bbolt takes the nothing that it finds in an empty bucket for the empty key.
	clash := child == nil && (b.hasKey(name) || len(name) == 0 && b.isEmpty())
	switch err := b.tx.inner.Err(); {
	case err != nil:
		return nil, err
	case clash:
		return nil, ErrIncompatibleValue
	case child == nil:
		return nil, ErrBucketNotFound
	}
	return child, nil
}

func (b *Bucket) isEmpty() bool {
	return !b.direct().HasChildren() && !b.inner.Cursor(drey.Range{}).First()
}

// DeleteBucket removes a nested bucket and all that is in it.
func (b *Bucket) DeleteBucket(key []byte) error {
	if err := b.tx.mayWrite(); err != nil {
		return err
	}
	if _, err := b.existing(key); err != nil {
		return err
	}
	at := place{b.inner, string(key)}
	b.tx.reshape()
	b.tx.forget(at)
	return translate(b.inner.DeleteBucket(at.name))
}

// MoveBucket moves a nested bucket, with all that is in it, into dstBucket.
func (b *Bucket) MoveBucket(key []byte, dstBucket *Bucket) error {
	switch {
	case b.tx.db == nil || dstBucket.tx.db == nil:
		return ErrTxClosed
	case !b.Writable() || !dstBucket.Writable():
		return ErrTxNotWritable
	case b.tx != dstBucket.tx:
		return berrors.ErrDifferentDB
	}
	moved, err := b.existing(key)
	switch {
	case err != nil:
		return err
	case b.inner == dstBucket.inner:
		return berrors.ErrSameBuckets
	case dstBucket.hasChild(key):
		return ErrBucketExists
	case dstBucket.hasKey(key):
		return ErrIncompatibleValue
	}
	name := string(key)
	if err := b.inner.MoveBucket(name, dstBucket.inner); err != nil {
		return translate(err)
	}
	b.tx.reshape()
	b.tx.forget(place{b.inner, name})
	b.tx.remember(place{dstBucket.inner, name}, moved)
	dstBucket.children = some
	return nil
}
