package engine

import "github.com/dreydb/drey/internal/table"

// preload reads and verifies all data, so that no later read is a first touch.
func (e *Engine) preload() error {
	t := e.hold()
	defer t.release()
	for s := range t.view.tree().Slices() {
		if err := s.Table.Preload(); err != nil {
			return err
		}
		var rows table.Iterator
		rows.Reset(s.Table, table.Lazy)
		for r := rows.SeekGE(s.Span.Start); r != nil && s.Span.Contains(r.Key); r = rows.Next() {
			if !r.Kind.IsPointer() {
				continue
			}
			file, pointer, err := e.ledger.files.Resolve(r.Body())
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
