package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dreydb/drey"
)

// A step of a build ends once it has passed one of these, so that its commit is short.
const (
	stepRows  = 1024 // records and entries
	stepBytes = 1 << 20
)

// Build builds the declared indexes that the store lacks, or has from another
// declaration. The table lies in the bucket with the given path, which is the root
// if there is none. Call it when the program starts, outside any transaction: with
// nothing to build it writes nothing, and reads only a few records.
//
// It works in short transactions and little memory, so others go on reading and
// writing the table. Until it has finished, queries of those indexes give
// [ErrNotBuilt]. If it is stopped by ctx or by a crash, the next call goes on from
// there. So it does after a [UniqueError], a [DecodeError] or [drey.ErrKeySize], once
// the record at fault is changed or deleted.
//
// It gives [ErrMismatch] if the store has an index that is not declared, or if the
// first records show that an index's function has changed and its Version has not.
func (t *Table[K, V]) Build(ctx context.Context, db *drey.DB, path ...string) error {
	b := builder[V]{table: t.table, path: path, stepRows: stepRows}
	return b.run(ctx, db)
}

func (b *builder[V]) run(ctx context.Context, db *drey.DB) error {
	if err := db.View(b.inspect); err != nil || b.finished {
		return err
	}
	if err := db.UpdateContext(ctx, b.begin); err != nil {
		return err
	}
	for !b.finished {
		if err := ctx.Err(); err != nil {
			return err
		}
		// An optimistic step decodes its records without making other writers wait.
		if err := db.Optimistic(b.step); err != nil {
			return err
		}
	}
	return nil
}

// A builder gives entries to the records that are older than an index. From the commit
// that puts the index in the schema, writers keep up those of all that they write.
type builder[V any] struct {
	*table[V]
	path     []string
	stepRows int
	list     entryList
	// finished is what the last transaction found, or made so.
	finished bool
}

func (b *builder[V]) openIn(tx drey.Tx) (s stored, err error) {
	parent := tx.Root()
	for _, name := range b.path {
		parent, err = parent.Bucket(name)
		if err != nil {
			return s, err
		}
	}
	return b.open(parent)
}

// inspect finds out whether there is anything to build.
func (b *builder[V]) inspect(tx drey.Tx) error {
	s, err := b.openIn(tx)
	b.finished = !s.exists()
	if err != nil || b.finished {
		return err
	}
	b.finished = s.unwritable == nil && b.firstUnbuilt(s) == nil
	return b.spotCheck(s)
}

// firstUnbuilt returns a declared index that cannot be read, or nil.
func (t *table[V]) firstUnbuilt(s stored) *index[V] {
	for position, stored := range s.declared {
		if !stored.ready() {
			return t.indexes[position]
		}
	}
	return nil
}

// begin puts the missing indexes in the schema, in place of any with their names.
func (b *builder[V]) begin(tx drey.Tx) error {
	s, err := b.openIn(tx)
	if err != nil || !s.exists() {
		return err
	}
	for _, stored := range s.schema.Indexes {
		if b.indexCalled(stored.Name) == nil {
			return b.errUndeclared(stored.Name)
		}
	}
	next, added := s.schema, false
	for position, x := range b.indexes {
		if s.declared[position].ID != 0 {
			continue
		}
		next, err = s.drop(next, x.Name)
		if err != nil {
			return err
		}
		next, added = next.with(storedIndex{definition: x.definition, Building: true}), true
	}
	if !added {
		return nil
	}
	// The build ends at the record that is last now, so that writers cannot outrun it.
	cursor := s.records.Cursor(drey.Range{})
	cursor.Last()
	return errors.Join(b.save(s, next), s.entries.Put(buildNextKey, nil), s.entries.Put(buildLastKey, cursor.Key()))
}

// step indexes the next few records, and ends the build if those are the last.
func (b *builder[V]) step(tx drey.Tx) error {
	s, err := b.openIn(tx)
	b.finished = !s.exists()
	if err != nil || b.finished {
		return err
	}
	if s.unwritable != nil {
		return s.unwritable
	}
	building := make([]storedIndex, len(s.declared))
	for position, stored := range s.declared {
		if stored.ID == 0 {
			return fmt.Errorf("%w: %v was dropped during Build", ErrNotBuilt, b.indexes[position])
		}
		if stored.Building {
			building[position] = stored
		}
	}
	b.finished = b.firstUnbuilt(s) == nil
	if b.finished {
		return nil // another Build was faster
	}
	remaining, err := b.remaining(s)
	if err != nil {
		return err
	}
	next, err := b.indexSome(s, building, remaining)
	if err != nil {
		return err
	}
	if next != nil {
		tx.SkipSync() // a step that a power cut takes back is done again
		return s.entries.Put(buildNextKey, next)
	}
	b.finished = true
	built := s.schema
	built.Indexes = slices.Clone(built.Indexes)
	for i := range built.Indexes {
		built.Indexes[i].Building = false
	}
	return b.save(s, built)
}

// remaining returns the range of the records that are still to be indexed.
func (b *builder[V]) remaining(s stored) (drey.Range, error) {
	next, nextErr := s.entries.Get(buildNextKey)
	last, lastErr := s.entries.Get(buildLastKey)
	err := errors.Join(nextErr, lastErr)
	if isNotFound(err) {
		err = fmt.Errorf("%w: table %q has lost the progress of its build; drop the index", drey.ErrCorrupt, b.name)
	}
	return drey.Range{Start: next, End: append(last, 0)}, err
}

// indexSome writes the entries of a step's worth of records, and returns the key of the
// next record, or nil.
func (b *builder[V]) indexSome(s stored, indexes []storedIndex, remaining drey.Range) (next []byte, err error) {
	rows, size := 0, 0
	var record, zero V
	var pending []pendingEntry
	for key, data := range s.records.Scan(remaining) {
		if rows >= b.stepRows || size >= stepBytes {
			next = key
			break
		}
		record = zero
		if err := b.decode(key, data, &record); err != nil {
			return nil, err
		}
		if err := b.listEntries(&b.list, indexes, key, record); err != nil {
			return nil, err
		}
		expiry, err := s.records.Expiry(key)
		if err != nil {
			return nil, err
		}
		for _, e := range b.list.entries {
			pending = append(pending, pendingEntry{entry{bytes.Clone(e.key), e.position}, key, lifetime{until: expiry}})
		}
		rows, size = rows+1+len(b.list.entries), size+len(data)+len(b.list.buf)
	}
	// They are written after the loop, which would else seek again for each record.
	for _, p := range pending {
		if err := b.checkUnique(s, p.entry, p.recordKey); err != nil {
			return nil, err
		}
		if err := p.life.put(s.entries, p.key, p.recordKey); err != nil {
			return nil, err
		}
	}
	return next, s.failure()
}

type pendingEntry struct {
	entry
	recordKey []byte
	life      lifetime
}

// DropIndex removes the stored index with the given name, in constant time. It need
// not be declared, and if it is, [Table.Build] builds it afresh. A missing one is no error.
func (t *Table[K, V]) DropIndex(b drey.Bucket, name string) error {
	s, err := t.table.open(b)
	if err != nil || !s.exists() {
		return err
	}
	next, err := s.drop(s.schema, name)
	if err != nil || len(next.Indexes) == len(s.schema.Indexes) {
		return err
	}
	return t.table.save(s, next)
}

// drop deletes the entries of any index with the given name, and returns the schema
// without it, for the caller to save.
func (s stored) drop(from schema, name string) (schema, error) {
	i := slices.IndexFunc(from.Indexes, func(x storedIndex) bool { return x.Name == name })
	if i < 0 {
		return from, nil
	}
	id := from.Indexes[i].ID
	from.Indexes = slices.Concat(from.Indexes[:i], from.Indexes[i+1:])
	return from, s.entries.DeleteRange(entryRange(id))
}

// save replaces a table's schema, and forgets a build that has no index left.
func (t *table[V]) save(s stored, next schema) error {
	bound, err := t.bindSchema(next)
	if err != nil {
		return err
	}
	if err := s.entries.Put(schemaKey, bound.encoded); err != nil {
		return err
	}
	if slices.ContainsFunc(next.Indexes, func(x storedIndex) bool { return x.Building }) {
		return nil
	}
	return errors.Join(s.entries.Delete(buildNextKey), s.entries.Delete(buildLastKey))
}
