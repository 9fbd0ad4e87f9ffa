package tree

import (
	"cmp"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/table"
)

// ShownCompression returns the setting that the largest tables of a tree show, for a
// store whose manifest is too old to say.
func (t *Tree) ShownCompression(values *blob.Set) (setting compress.Method, err error) {
	const tables = 4
	largest := t.SortedTables()
	slices.SortStableFunc(largest, func(a, b *table.Table) int { return cmp.Compare(b.RowBytes+b.ValueBytes, a.RowBytes+a.ValueBytes) })
	for _, each := range largest[:min(len(largest), tables)] {
		shown := each.Compression
		if each.Old {
			shown, err = each.OldCompression()
		}
		if err == nil && shown == compress.None {
			shown, err = compressionOfValues(each, values)
		}
		if err != nil {
			return compress.None, err
		}
		setting = max(setting, shown)
	}
	return setting, nil
}

// compressionOfValues returns the method of the first large value that has shrunk.
func compressionOfValues(t *table.Table, values *blob.Set) (compress.Method, error) {
	if t.ValueBytes == 0 {
		return compress.None, nil
	}
	var rows table.Iterator
	rows.Reset(t, table.Lazy)
	for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		if !r.Kind.IsPointer() {
			continue
		}
		file, pointer, err := values.Resolve(r.Body())
		switch {
		case err != nil || !pointer.Framed:
			return compress.None, err
		case pointer.Compressed():
			return file.MethodOf(pointer)
		}
	}
	return compress.None, rows.Err()
}
