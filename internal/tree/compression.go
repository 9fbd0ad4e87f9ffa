package tree

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
)

// LastCompression returns the setting that the tree's store was last written with. If
// the manifest is too old to have recorded one, it is what the largest tables show.
//
// A damaged table is passed over, for a later read to report. Any other failure is
// returned, since the next write would record a wrong guess for good.
func (t *Tree) LastCompression(recorded compress.Method, values *blob.Set) (setting compress.Method, err error) {
	const tables = 4
	if recorded != compress.Unknown {
		return recorded, nil
	}
	largest, asked := t.SortedTables(), 0
	slices.SortStableFunc(largest, func(a, b *table.Table) int { return cmp.Compare(b.RowBytes+b.ValueBytes, a.RowBytes+a.ValueBytes) })
	for _, each := range largest {
		shown, err := shownCompression(each, values)
		switch {
		case errors.Is(err, seal.ErrCorrupt):
			continue
		case err != nil:
			return compress.None, err
		}
		setting, asked = max(setting, shown), asked+1
		if asked == tables {
			break
		}
	}
	return setting, nil
}

// shownCompression leaves the table closed, so nothing else may be reading it.
func shownCompression(t *table.Table, values *blob.Set) (shown compress.Method, err error) {
	defer t.Close()
	err = fault.Guard(func() (err error) {
		shown = t.Compression
		if t.Old {
			shown, err = t.OldCompression()
		}
		if err == nil && shown == compress.None {
			shown, err = compressionOfValues(t, values)
		}
		return err
	})
	return shown, err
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

// needsConverting reports whether a table is not as the store would write it now.
func (c *Config) needsConverting(t *table.Table) (bool, error) {
	if t.Old || t.Compression != c.Dir.Packer.Method() {
		return true, nil
	}
	refs, err := t.ValueRefs()
	if err != nil || !slices.ContainsFunc(c.Values.All(), func(f *blob.File) bool { return f.Compression == compress.Unknown && refs[f.Ref.Number] > 0 }) {
		return false, err
	}
	var rows table.Iterator
	rows.Reset(t, table.Lazy)
	for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		if !r.Kind.IsPointer() {
			continue
		}
		if file, pointer, err := c.Values.Resolve(r.Body()); err != nil || isOldAndCompressed(file, pointer) {
			return err == nil, err
		}
	}
	return false, rows.Err()
}

// isOldAndCompressed picks the values that must leave a file of version 1, which has no
// setting, in a store that compresses nothing. Its plain ones may stay.
func isOldAndCompressed(from *blob.File, p blob.Pointer) bool {
	return from.Compression == compress.Unknown && p.Compressed()
}
