package records

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/dreydb/drey"
)

// Query is a range of a table or of an index, and a direction. It is a value: the
// methods that narrow it return a new one, and it may be kept and used again. Those
// that take a bucket read the table that lies in it.
//
// Before and after mean in the order of the keys, whatever the query's direction.
type Query[K, V any] struct {
	selection[V]
	appendKey func(dst []byte, key K) []byte
}

// A selection is a Query without the type of its keys.
type selection[V any] struct {
	// One of table and index is set.
	table *table[V]
	index *index[V]
	// fixed has the leading parts that Within has given.
	fixed []byte
	// bounds is a range of records' keys, or of entries' keys without their id.
	bounds drey.Range
	// incomplete is set if keys have parts after those that the query is given.
	incomplete bool
	backward   bool
}

// Within narrows a query over pairs to those with the given first part, and returns
// a query over their second.
func Within[A, B, V any](q Query[Pair[A, B], V], first A) Query[B, V] {
	leading := Leading(q)
	within := leading.Equal(first).selection
	within.fixed, within.incomplete = leading.encode(first), q.incomplete
	return Query[B, V]{within, formatOf[B](false).append}
}

// Leading returns the same records as a query over pairs, to be narrowed by their
// first part alone.
func Leading[A, B, V any](q Query[Pair[A, B], V]) Query[A, V] {
	q.incomplete = true
	return Query[A, V]{q.selection, formatOf[A](false).append}
}

func (q Query[K, V]) encode(key K) []byte {
	const usualBytes = 48
	return q.appendKey(append(make([]byte, 0, len(q.fixed)+usualBytes), q.fixed...), key)
}

// Equal narrows the query to the given key.
func (q Query[K, V]) Equal(key K) Query[K, V] { return q.narrowed(drey.Prefix(q.encode(key))) }

// From narrows the query to the given key and those after it.
func (q Query[K, V]) From(key K) Query[K, V] { return q.narrowed(drey.Range{Start: q.encode(key)}) }

// After narrows the query to the keys after the given one.
func (q Query[K, V]) After(key K) Query[K, V] {
	return q.narrowed(drey.Range{Start: drey.Prefix(q.encode(key)).End})
}

// Through narrows the query to the given key and those before it.
func (q Query[K, V]) Through(key K) Query[K, V] {
	return q.narrowed(drey.Range{End: drey.Prefix(q.encode(key)).End})
}

// Before narrows the query to the keys before the given one.
func (q Query[K, V]) Before(key K) Query[K, V] { return q.narrowed(drey.Range{End: q.encode(key)}) }

func (q Query[K, V]) narrowed(r drey.Range) Query[K, V] {
	q.narrow(r)
	return q
}

func (s *selection[V]) narrow(r drey.Range) {
	if bytes.Compare(r.Start, s.bounds.Start) > 0 {
		s.bounds.Start = r.Start
	}
	if len(r.End) > 0 && (len(s.bounds.End) == 0 || bytes.Compare(r.End, s.bounds.End) < 0) {
		s.bounds.End = r.End
	}
}

// Backward returns the query from its last key to its first.
func (q Query[K, V]) Backward() Query[K, V] {
	q.backward = true
	return q
}

// Get returns the record with the given key, or [drey.ErrNotFound]. If several have
// it, as in an index that is not unique, it returns the query's first.
func (q Query[K, V]) Get(b drey.Bucket, key K) (record V, err error) {
	bounded := len(q.bounds.Start) > 0 || len(q.bounds.End) > 0
	if bounded || q.incomplete || q.index != nil && !q.index.Unique {
		return q.Equal(key).First(b)
	}
	r, err := q.newReader(b)
	if err != nil {
		return record, err
	}
	defer r.release()
	r.key = q.appendKey(r.appendID(r.key[:0]), key)
	if err := r.get(r.key, &record); err != nil {
		var zero V
		return zero, err
	}
	return record, nil
}

// First returns the query's first record, or [drey.ErrNotFound].
func (q Query[K, V]) First(b drey.Bucket) (record V, err error) {
	for record, err := range q.All(b) {
		return record, err
	}
	return record, drey.ErrNotFound
}

// All yields the query's records. A loop may go on after a [DecodeError], and any
// other error is the last thing that it is given.
//
// Writing during the loop is safe. It goes on from where it is, and sees the changes
// ahead of it, with one exception: a record that is moved ahead in the index during
// its own turn is not met again there. The loop keeps those new keys in memory.
func (q Query[K, V]) All(b drey.Bucket) iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		r, err := q.newReader(b)
		if err == nil {
			defer r.release()
			err = r.each(yield)
		}
		if err != nil {
			var zero V
			yield(zero, err)
		}
	}
}

// Count returns how many records [Query.All] would yield, without reading them.
func (q Query[K, V]) Count(b drey.Bucket) (int64, error) {
	r, err := q.newReader(b)
	if err != nil {
		return 0, err
	}
	defer r.release()
	if !r.exists() {
		return 0, nil
	}
	return r.source().Count(r.span())
}

// Page returns up to limit of the query's records, and a token for the page after
// them, which is empty if there are no more. The empty token gives the first page.
//
// A token is a place in the order, so it lasts through any writes: a record whose key
// stays the same is on exactly one page, or in a many-valued index is met once for each
// such key. It is at most 5,500 characters that are safe in a URL, and it is not secret,
// since it holds the keys of the page's last record.
//
// A token may come from anyone. A malformed one, or one of another table, index or
// direction, gives [ErrToken], and none leads outside the query's range.
func (q Query[K, V]) Page(b drey.Bucket, token string, limit int) (page []V, next string, err error) {
	if limit <= 0 {
		return nil, "", errLimit(limit)
	}
	if err := q.resume(token); err != nil {
		return nil, "", err
	}
	r, err := q.newReader(b)
	if err != nil {
		return nil, "", err
	}
	defer r.release()
	if !r.exists() {
		return nil, "", nil
	}
	const usualLimit = 128 // more is allocated only as records are found
	var last []byte
	var zero V
	for key, value := range r.rows() {
		if len(page) == limit {
			return page, q.tokenAfter(r.withoutID(last)), nil
		}
		if page == nil {
			page = slices.Grow(page, min(limit, usualLimit))
		}
		page = append(page, zero)
		_, err := r.load(key, value, &page[len(page)-1])
		switch {
		case errors.Is(err, errLapsed):
			page = page[:len(page)-1]
		case err != nil:
			return nil, "", err
		}
		last = key
	}
	if err := r.failure(); err != nil {
		return nil, "", err
	}
	return page, "", nil
}
