package bolt

import (
	"errors"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/direct"
)

const (
	// MaxKeySize is the size of the longest key.
	MaxKeySize = 32768
	// MaxValueSize is bbolt's limit on a value. Drey's is lower, at 1 GiB.
	MaxValueSize = 1<<31 - 2
)

// Bucket is keys and nested buckets, which share one space of names, and a
// sequence. It is valid until its transaction ends.
type Bucket struct {
	// FillPercent has no effect.
	FillPercent float64

	tx       *Tx
	inner    drey.Bucket
	children presence
	// nilValues is the keys that this transaction has put with a nil value. Like
	// bbolt, it gives those back as nil, and later transactions as empty.
	nilValues map[string]bool
}

var directly = direct.Get[drey.Bucket]()

func (b *Bucket) direct() direct.Bucket { return directly(b.inner) }

// Tx returns the bucket's transaction.
func (b *Bucket) Tx() *Tx { return b.tx }

// Writable reports whether the bucket's transaction may write.
func (b *Bucket) Writable() bool { return b.tx.Writable() }

// Get returns key's value, or nil if there is none or key names a bucket.
func (b *Bucket) Get(key []byte) []byte {
	b.tx.reading.Lock()
	defer b.tx.reading.Unlock()
	value, err := b.inner.Get(key) // a failure sticks
	if errors.Is(err, drey.ErrValueSize) {
		// Get can return no error, and nil would pass for a missing key. A cursor's refusal sticks.
		if rows := b.inner.Cursor(drey.Range{}); rows.Seek(key) {
			rows.Value()
		}
	}
	return b.asPut(key, value)
}

// asPut returns a stored value in the form in which it was put.
func (b *Bucket) asPut(key, value []byte) []byte {
	if len(value) == 0 && b.nilValues[string(key)] {
		return nil
	}
	return value
}

// Put sets key's value. It copies both.
func (b *Bucket) Put(key, value []byte) error {
	switch err := b.tx.mayWrite(); {
	case err != nil:
		return err
	case len(key) == 0:
		return ErrKeyRequired
	case len(key) > MaxKeySize:
		return ErrKeyTooLarge
	case len(value) > MaxValueSize:
		return ErrValueTooLarge
	case b.hasChild(key):
		return ErrIncompatibleValue
	}
	if err := b.inner.Put(key, value); err != nil {
		return translate(err)
	}
	b.tx.grow()
	if len(value) == 0 {
		b.noteEmpty(key, value == nil)
	}
	return nil
}

func (b *Bucket) noteEmpty(key []byte, isNil bool) {
	// Past the limit a nil value reads as empty, so a transaction may be of any size.
	const limitBytes, entryBytes = 4 << 20, 48
	switch w := b.tx.writes; {
	case !isNil:
		delete(b.nilValues, string(key))
	case w.nilBytes < limitBytes:
		if b.nilValues == nil {
			b.nilValues = map[string]bool{}
		}
		b.nilValues[string(key)] = true
		w.nilBytes += len(key) + entryBytes
	}
}

// Delete removes key. A missing key is no error.
func (b *Bucket) Delete(key []byte) error {
	switch err := b.tx.mayWrite(); {
	case err != nil || !isName(key):
		return err
	case b.hasChild(key):
		return ErrIncompatibleValue
	}
	b.tx.edits++
	return translate(b.inner.Delete(key))
}

// isName reports whether Drey could have such a key, or a bucket of that name.
func isName(name []byte) bool { return len(name) > 0 && len(name) < 1<<16 }

// Sequence returns the last number that NextSequence gave, or 0.
func (b *Bucket) Sequence() uint64 {
	b.tx.reading.Lock()
	defer b.tx.reading.Unlock()
	n, _ := b.inner.Sequence() // a failure sticks
	return n
}

// SetSequence sets the sequence, so that NextSequence gives v+1.
func (b *Bucket) SetSequence(v uint64) error {
	if err := b.tx.mayWrite(); err != nil {
		return err
	}
	return translate(b.inner.SetSequence(v))
}

// NextSequence returns 1, 2, 3 and so on, and 0 after the greatest uint64.
func (b *Bucket) NextSequence() (uint64, error) {
	next := b.Sequence() + 1
	if err := b.SetSequence(next); err != nil {
		return 0, err
	}
	return next, nil
}

// Cursor returns a cursor over the keys and nested buckets, not yet on any.
func (b *Bucket) Cursor() *Cursor {
	b.tx.cursors.Add(1)
	return &Cursor{bucket: b}
}

// ForEach calls fn for each key and nested bucket in order, until it returns an
// error. A bucket's value is nil.
func (b *Bucket) ForEach(fn func(k, v []byte) error) error {
	if b.tx.db == nil {
		return ErrTxClosed
	}
	c := b.Cursor()
	for key, value := c.First(); key != nil; {
		if err := fn(key, value); err != nil {
			return err
		}
		// This is Next, without the cost of calling it.
		key = nil
		if c.edits == b.tx.edits {
			key, value = c.window.Next()
		}
		if key == nil {
			key, value = c.step(forward)
		}
	}
	return b.tx.failure()
}

// ForEachBucket is ForEach for the nested buckets alone.
func (b *Bucket) ForEachBucket(fn func(k []byte) error) error {
	if b.tx.db == nil {
		return ErrTxClosed
	}
	c := &Cursor{bucket: b, onlyNames: true}
	for name, _ := c.First(); name != nil; name, _ = c.Next() {
		if err := fn(name); err != nil {
			return err
		}
	}
	return b.tx.failure()
}
