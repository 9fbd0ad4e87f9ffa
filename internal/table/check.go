package table

import (
	"bytes"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
)

// Check verifies every byte of the table, and that its indexes and its Meta
// agree with its rows. It calls visit for each row.
func (t *Table) Check(visit func(*row.Row) error) error {
	r, err := t.reader()
	if err != nil {
		return err
	}
	if err := r.CheckSize(t.FileBytes); err != nil {
		return err
	}
	if err := (&reader{Reader: r.Reader, old: r.old, meta: r.meta}).readFooter(); err != nil {
		return err
	}
	if err := r.readIndexes(Strict); err != nil {
		return err
	}
	if err := r.checkPadding(); err != nil {
		return err
	}
	if err := r.checkDictionary(); err != nil {
		return err
	}
	return t.checkRows(r, visit)
}

// Preload reads and verifies all of the table but its data blocks, which an
// iterator covers.
func (t *Table) Preload() error {
	r, err := t.reader()
	if err != nil {
		return err
	}
	r.Prefetch(0, t.FileBytes)
	return r.readIndexes(Lazy)
}

// Warm does the work of every first touch of a table that was just written, and so is
// in the page cache. It does nothing a second time. A failure is left for a read to meet.
func (t *Table) Warm() {
	if !t.fresh.Swap(false) {
		return
	}
	r, err := t.reader()
	if err != nil || r.Mapped == nil || r.Encrypts() {
		return
	}
	err = r.readIndexes(Lazy)
	for n := 0; n < r.dataBlocks && err == nil; n++ {
		_, err = r.block(n, Lazy)
	}
}

func (r *reader) readIndexes(access Access) error {
	r.Prefetch(int64(r.pagesOffset), r.meta.FileBytes-int64(r.pagesOffset))
	for n := range r.directoryPages + r.hashPages {
		if _, err := r.page(n, access); err != nil {
			return err
		}
	}
	for n := r.dataBlocks; n < r.blocks; n++ {
		if _, err := r.block(n, access); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) checkPadding() error {
	_, end, err := r.locate(r.blocks - 1)
	if err != nil {
		return err
	}
	padding, err := r.Read(nil, end, int64(r.pagesOffset)-end)
	if err == nil && slices.ContainsFunc(padding, func(b byte) bool { return b != 0 }) {
		return r.Corruptf("the padding at offset %d is not zero", end)
	}
	return err
}

func (r *reader) checkDictionary() error {
	if r.dictionary == nil {
		return nil
	}
	stored, err := r.block(r.dictionaryBlock, Strict)
	if err != nil {
		return err
	}
	spare, err := r.spareDictionary()
	if err == nil && !bytes.Equal(stored, spare) {
		return r.Corruptf("the copies of the dictionary differ")
	}
	return err
}

func (t *Table) checkRows(r *reader, visit func(*row.Row) error) error {
	var it Iterator
	var previous []byte
	var totals Totals
	var values row.Arena
	rowBytes, refs, number := int64(0), ValueRefs{}, -1
	it.Reset(t, Strict)
	for current := it.SeekGE(nil); current != nil; current = it.Next() {
		if !row.Less(previous, current.Key) {
			return r.Corruptf("key %q is out of order", current.Key)
		}
		if it.number != number {
			number = it.number
			if err := it.checkBlockStart(previous, current.Key, totals); err != nil {
				return err
			}
		}
		if err := t.checkHashed(r, current); err != nil {
			return err
		}
		values.Recycle()
		if _, err := current.Value(&values); err != nil {
			return err
		}
		if current.Kind.IsPointer() {
			p, err := blob.ParsePointer(current.Body())
			if err != nil {
				return r.Corruptf("key %q has a malformed pointer", current.Key)
			}
			refs[p.File] += p.Stored
		}
		if current.Kind.Expires() && !t.HasLapsed(current.Expiry()) {
			return r.Corruptf("key %q expires sooner than the manifest says that any does", current.Key)
		}
		if err := visit(current); err != nil {
			return err
		}
		totals.AddRow(current)
		previous, rowBytes = append(previous[:0], current.Key...), rowBytes+int64(current.Size())
	}
	if it.Err() != nil {
		return it.Err()
	}
	recorded, err := t.ValueRefs()
	counted := totals.Rows() == int64(r.rows) && (t.Old || totals == t.Totals)
	if err == nil && (!counted || rowBytes != t.RowBytes || !maps.Equal(refs, recorded)) {
		return r.Corruptf("the rows do not add up to the recorded totals")
	}
	return err
}

// checkHashed verifies that the hash index leads to a row.
func (t *Table) checkHashed(r *reader, want *row.Row) error {
	var found row.Row
	ok, err := t.Get(want.Key, row.Hash(t.dir.Seed, want.Key), &found)
	if err == nil && (!ok || !bytes.Equal(found.Payload, want.Payload)) {
		return r.Corruptf("the hash index does not find key %q", want.Key)
	}
	return err
}

// checkBlockStart verifies the totals in the current block, and that the block index
// parts it from the one before, whose last key was previous.
func (it *Iterator) checkBlockStart(previous, first []byte, before Totals) error {
	if !it.old && it.block.totalsBefore() != before {
		return it.Corruptf("block %d has wrong totals", it.number)
	}
	for i, key := range [...][]byte{first, previous} {
		number, err := it.findBlock(key, Lazy)
		if err != nil {
			return err
		}
		if number != max(it.number-i, 0) {
			return it.Corruptf("the block index does not find key %q", key)
		}
	}
	return nil
}
