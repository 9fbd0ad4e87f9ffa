package records

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Index finds the records of one table by keys of type K. Records that have the
// same key come in the order of their own keys.
//
// Declare it with [NewIndex] or [NewMultiIndex], refine it with its own methods,
// and give it to [NewTable]. After that those methods panic.
type Index[K, V any] struct {
	// Query is all the index's records.
	Query[K, V]
}

// index is an Index without the type of its keys.
type index[V any] struct {
	definition
	// table is nil until the index is given to one, and position is its place there.
	table     *table[V]
	position  int
	tokenSeed uint32
	// includes is nil unless the index is partial.
	includes func(V) bool
	// addKeys adds an entry to a list for each of a record's keys.
	addKeys func(list *entryList, record V)
}

// NewIndex declares an index that has each record under one key. It panics if K
// is not a type of key, or if the name is empty or not UTF-8.
func NewIndex[K, V any](name string, key func(V) K) *Index[K, V] {
	x := newIndex[K, V](name)
	appendKey := x.appendKey
	x.index.addKeys = func(list *entryList, record V) { list.add(appendKey(list.next(), key(record))) }
	return x
}

// NewMultiIndex is [NewIndex] for any number of keys to a record, such as its tags.
// A query meets a record once for each distinct key of it that is in range.
func NewMultiIndex[K, V any](name string, keys func(V) []K) *Index[K, V] {
	x := newIndex[K, V](name)
	appendKey := x.appendKey
	x.index.Multi = true
	x.index.addKeys = func(list *entryList, record V) {
		for _, key := range keys(record) {
			list.add(appendKey(list.next(), key))
		}
	}
	return x
}

func newIndex[K, V any](name string) *Index[K, V] {
	if name == "" || !utf8.ValidString(name) {
		panic(fmt.Sprintf("records: the name of an index must be UTF-8 and not empty, unlike %q", name))
	}
	format := formatOf[K](false)
	all := selection[V]{index: &index[V]{definition: definition{Name: name, Key: format.kinds}}}
	return &Index[K, V]{Query[K, V]{all, format.append}}
}

// Unique refuses, with a [UniqueError], a record that has another's key in the
// index. If the table had records before the index, the rule is sure to hold only
// once [Table.Build] has finished.
func (x *Index[K, V]) Unique() *Index[K, V] {
	x.unattached().Unique = true
	return x
}

// Partial leaves out of the index the records for which include is false.
func (x *Index[K, V]) Partial(include func(V) bool) *Index[K, V] {
	index := x.unattached()
	if index.Partial {
		panic(fmt.Sprintf("records: index %q is made partial twice", index.Name))
	}
	index.includes, index.Partial = include, true
	return x
}

// Version numbers the index's functions, and is 0 by default. Change it whenever
// they would give other keys for a stored record, so that [Table.Build] builds the
// index again. A change to the type of key or to uniqueness is noticed without it.
func (x *Index[K, V]) Version(version int) *Index[K, V] {
	x.unattached().Version = int64(version)
	return x
}

func (x *Index[K, V]) unattached() *index[V] {
	if x.index.table != nil {
		panic(fmt.Sprintf("records: index %q already belongs to table %q", x.index.Name, x.index.table.name))
	}
	return x.index
}

//nolint:unused // the linter misses calls through a generic interface
func (x *Index[K, V]) addTo(t *table[V]) {
	added := x.unattached()
	if slices.ContainsFunc(t.indexes, func(other *index[V]) bool { return other.Name == added.Name }) {
		panic(fmt.Sprintf("records: table %q has two indexes called %q", t.name, added.Name))
	}
	added.table, added.position, added.tokenSeed = t, len(t.indexes), tokenSeed(t.name, added.definition)
	t.indexes = append(t.indexes, added)
}

func (x *index[V]) String() string { return fmt.Sprintf("index %q of table %q", x.Name, x.table.name) }
