package engine

import (
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// preload reads and verifies all data, so that no later read is a first touch.
func preload(t *tree.Tree, values *blob.Set) error {
	for s := range t.Slices() {
		if err := s.Table.Preload(); err != nil {
			return err
		}
		var rows table.Iterator
		rows.Reset(s.Table, table.Lazy)
		for r := rows.SeekGE(s.Span.Start); r != nil && s.Span.Contains(r.Key); r = rows.Next() {
			if !r.Kind.IsPointer() {
				continue
			}
			file, pointer, err := values.Resolve(r.Body())
			if err == nil {
				err = file.Preload(pointer)
			}
			if err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
	}
	return nil
}
