package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dreydb/drey"
)

// The stored layout, which docs/records.md describes.
const (
	layoutVersion = 1
	// indexBucket is the child of a table's bucket that has its schema and its entries.
	indexBucket = "drey:indexes"
	// maxIndexes is how many ids there are. An entry's key begins with its index's.
	maxIndexes = 255
)

// The keys in indexBucket that are not entries. A build's progress is kept apart
// from the schema, which every optimistic writer reads and would conflict on.
var (
	schemaKey = []byte("\x00schema")
	// The records from buildNextKey's value through buildLastKey's are still to be indexed.
	buildNextKey = []byte("\x00build-next")
	buildLastKey = []byte("\x00build-last")
)

// A schema is what the store remembers of a table's declaration.
type schema struct {
	Layout  int           `json:"layout"`
	Key     string        `json:"key"`
	Indexes []storedIndex `json:"indexes,omitempty"`
}

// A definition is all that can be compared of two declarations of an index.
type definition struct {
	Name    string `json:"name"`
	Key     string `json:"key"`
	Unique  bool   `json:"unique,omitempty"`
	Multi   bool   `json:"multi,omitempty"`
	Partial bool   `json:"partial,omitempty"`
	Version int64  `json:"version,omitempty"`
}

type storedIndex struct {
	// ID is from 1 up. The zero storedIndex stands for an index that the store lacks.
	ID byte `json:"id"`
	definition
	// Building is set while records may lack their entries. Writers keep them up all the same.
	Building bool `json:"building,omitempty"`
}

func (x storedIndex) ready() bool { return x.ID != 0 && !x.Building }

// entryRange returns the range of all the entries of the index with an id.
func entryRange(id byte) drey.Range { return drey.Prefix([]byte{id}) }

// with returns the schema with one more index, which gets the lowest free id.
func (s schema) with(added storedIndex) schema {
	added.ID = 1
	for slices.ContainsFunc(s.Indexes, func(x storedIndex) bool { return x.ID == added.ID }) {
		added.ID++
	}
	s.Indexes = append(slices.Clip(s.Indexes), added)
	return s
}

// A binding matches a schema with a table's declaration. It never changes.
type binding struct {
	schema  schema
	encoded []byte
	// declared has, for each index of the declaration, the stored one that is the same.
	declared []storedIndex
	// unwritable is set if a write would leave a stored index stale.
	unwritable error
}

// bind returns the binding for an encoded schema.
func (t *table[V]) bind(encoded []byte) (*binding, error) {
	if last := t.lastBinding.Load(); last != nil && bytes.Equal(last.encoded, encoded) {
		return last, nil
	}
	b := &binding{encoded: bytes.Clone(encoded), declared: make([]storedIndex, len(t.indexes))}
	err := json.Unmarshal(encoded, &b.schema)
	switch {
	case b.schema.Layout > layoutVersion:
		return nil, fmt.Errorf("%w: table %q has layout %d", drey.ErrVersion, t.name, b.schema.Layout)
	case err != nil || !b.schema.valid():
		return nil, fmt.Errorf("%w: the schema of table %q is malformed", drey.ErrCorrupt, t.name)
	case b.schema.Key != t.keyKinds:
		return nil, fmt.Errorf("%w: table %q has keys of (%s), and is declared with (%s)", ErrMismatch, t.name, b.schema.Key, t.keyKinds)
	}
	for _, stored := range b.schema.Indexes {
		switch x := t.indexCalled(stored.Name); {
		case x == nil:
			b.unwritable = t.errUndeclared(stored.Name)
		case x.definition != stored.definition:
			b.unwritable = fmt.Errorf("%w: %v was built from another declaration; call Build", ErrMismatch, x)
		default:
			b.declared[x.position] = stored
		}
	}
	t.lastBinding.Store(b)
	return b, nil
}

func (s schema) valid() bool {
	for i, x := range s.Indexes {
		if x.ID == 0 || slices.ContainsFunc(s.Indexes[:i], func(y storedIndex) bool { return x.ID == y.ID || x.Name == y.Name }) {
			return false
		}
	}
	return s.Layout == layoutVersion
}

func (t *table[V]) bindSchema(s schema) (*binding, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return t.bind(encoded)
}

func (t *table[V]) errUndeclared(index string) error {
	return fmt.Errorf("%w: table %q has an index %q that is not declared; declare it, or call DropIndex", ErrMismatch, t.name, index)
}

func (t *table[V]) indexCalled(name string) *index[V] {
	for _, x := range t.indexes {
		if x.Name == name {
			return x
		}
	}
	return nil
}

// firstSchema returns the schema of a new table, whose indexes need no building.
func (t *table[V]) firstSchema() schema {
	s := schema{Layout: layoutVersion, Key: t.keyKinds}
	for _, x := range t.indexes {
		s = s.with(storedIndex{definition: x.definition})
	}
	return s
}

// stored is a table as it is in one transaction. Until the table exists it has no
// entries bucket, and a records bucket only if the program has made an empty one.
type stored struct {
	records, entries drey.Bucket
	*binding
}

func (s stored) exists() bool { return s.entries != drey.Bucket{} }

// failure returns what has ended a loop over the table early, if anything has.
func (s stored) failure() error {
	_, err := s.entries.Has(schemaKey)
	return err
}

// open finds the table in a bucket. It reads the schema every time, which makes an
// optimistic transaction conflict with any change to the indexes.
func (t *table[V]) open(parent drey.Bucket) (s stored, err error) {
	s.records, err = parent.Bucket(t.name)
	if errors.Is(err, drey.ErrBucketNotFound) {
		// The same error means that parent itself was deleted.
		_, err = parent.Has(schemaKey)
		return s, err
	}
	if err != nil {
		return s, err
	}
	s.entries, err = s.records.Bucket(indexBucket)
	if errors.Is(err, drey.ErrBucketNotFound) {
		if s.records.Cursor(drey.Range{}).First() {
			return s, fmt.Errorf("%w: bucket %q has keys, and is not a table", ErrMismatch, t.name)
		}
		_, err = s.records.Has(schemaKey)
		return s, err
	}
	if err != nil {
		return s, err
	}
	encoded, err := s.entries.Get(schemaKey)
	if err != nil && !isNotFound(err) {
		return s, err
	}
	s.binding, err = t.bind(encoded)
	return s, err
}

// create makes a table exist, with the schema that s is bound to.
func (s *stored) create(parent drey.Bucket, name string) (err error) {
	s.records, err = parent.CreateBucket(name)
	if err != nil {
		return err
	}
	s.entries, err = s.records.CreateBucket(indexBucket)
	if err != nil {
		return err
	}
	return s.entries.Put(schemaKey, s.encoded)
}
