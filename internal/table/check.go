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
	if err := (&reader{Reader: r.Reader}).readFooter(t.FileBytes); err != nil {
		return err
	}
	if err := r.readIndexes(Strict); err != nil {
		return err
	}
	if err := r.checkPadding(); err != nil {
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

func (r *reader) readIndexes(access Access) error {
	r.Prefetch(int64(r.pagesOffset), int64(r.directoryPages+r.hashPages)*pageBytes)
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

func (t *Table) checkRows(r *reader, visit func(*row.Row) error) error {
	var it Iterator
	var previous []byte
	rows, rowBytes, refs := 0, int64(0), ValueRefs{}
	it.Reset(t, Strict)
	for current := it.SeekGE(nil); current != nil; current = it.Next() {
		if !row.Less(previous, current.Key) {
			return r.Corruptf("key %q is out of order", current.Key)
		}
		if err := t.checkIndexed(&it); err != nil {
			return err
		}
		if current.Kind.IsPointer() {
			p, err := blob.ParsePointer(current.Body())
			if err != nil {
				return r.Corruptf("key %q has a malformed pointer", current.Key)
			}
			refs[p.File] += p.Stored
		}
		if current.Kind.Expires() && len(t.Expiries) == 0 {
			return r.Corruptf("key %q expires, and the manifest says that none does", current.Key)
		}
		if err := visit(current); err != nil {
			return err
		}
		previous, rows, rowBytes = current.Key, rows+1, rowBytes+int64(current.Size())
	}
	if it.Err() != nil {
		return it.Err()
	}
	recorded, err := t.ValueRefs()
	if err == nil && (rows != r.rows || rowBytes != t.RowBytes || !maps.Equal(refs, recorded)) {
		return r.Corruptf("the rows do not add up to the recorded totals")
	}
	return err
}

// checkIndexed verifies that both indexes lead to the iterator's row.
func (t *Table) checkIndexed(it *Iterator) error {
	key := it.row.Key
	var found row.Row
	ok, err := t.Get(key, row.Hash(t.dir.Seed, key), &found)
	if err != nil {
		return err
	}
	if !ok || !bytes.Equal(found.Payload, it.row.Payload) {
		return it.reader.Corruptf("the hash index does not find key %q", key)
	}
	if it.index == 0 || it.index == it.count-1 {
		number, err := it.reader.findBlock(key, Lazy)
		if err == nil && number != it.number {
			return it.reader.Corruptf("the block index does not find key %q", key)
		}
		return err
	}
	return nil
}
