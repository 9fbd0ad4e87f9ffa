package engine

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/wal"
)

// Check verifies every checksum afresh, and that the files agree with each other.
func (e *Engine) Check(ctx context.Context) error {
	return e.call(ctx, func(ctx context.Context) error {
		held, listed, err := e.checkRecords()
		if err != nil {
			return err
		}
		defer held.release()
		if !held.view.tree().Ordered() {
			return seal.Corruptf(e.dir.Join(manifest.Name), "the tables of a run overlap")
		}
		live, err := e.checkTables(ctx, held)
		if err != nil {
			return err
		}
		if err := e.checkValueFiles(listed, live); err != nil {
			return err
		}
		var rows tree.Merged
		rows.Reset(row.All)
		rows.AddMemtable(held.view.active, table.Lazy)
		rows.AddMemtable(held.view.frozen, table.Lazy)
		for r := rows.SeekGE(nil); r != nil && err == nil; r = rows.Next() {
			err = e.checkValue(ctx, held, r)
		}
		return err
	})
}

// checkRecords verifies the manifest and the log, while neither can be
// replaced, and returns a view of the same moment with its value files.
func (e *Engine) checkRecords() (*Txn, []manifest.ValueFile, error) {
	e.editing.Lock()
	defer e.editing.Unlock()
	state, err := (&manifest.File{Dir: e.dir, Key: e.config.Key}).Load()
	if errors.Is(err, fs.ErrNotExist) {
		err = seal.Corruptf(e.dir.Join(manifest.Name), "the file is missing")
	}
	if err != nil {
		return nil, nil, err
	}
	for _, log := range e.journal.open.all() {
		if err := wal.Verify(e.dir, log.Segment, log.Synced()); err != nil {
			return nil, nil, err
		}
	}
	held := e.hold()
	if e.stopped() != nil { // the manifest on disk may be one edit ahead
		return held, nil, nil
	}
	if !slices.Equal(state.Tree, held.view.tree().Encode()) {
		held.release()
		return nil, nil, seal.Corruptf(e.dir.Join(manifest.Name), "it was replaced while the store was open")
	}
	return held, state.Values, nil
}

// checkTables returns the bytes that the tables point at in each value file.
func (e *Engine) checkTables(ctx context.Context, held *Txn) (table.ValueRefs, error) {
	live, seen := table.ValueRefs{}, map[*table.Table]bool{}
	for s := range held.view.tree().Slices() {
		if seen[s.Table] {
			continue
		}
		seen[s.Table] = true
		var valueErr error
		refs, err := s.Table.ValueRefs()
		if err == nil {
			err = s.Table.Check(func(r *row.Row) error {
				if s.Share == 1 && !s.Span.Contains(r.Key) {
					return seal.Corruptf(e.dir.Join(s.Table.Name()), "key %q lies outside the table's recorded bounds", r.Key)
				}
				valueErr = e.checkValue(ctx, held, r)
				return valueErr
			})
		}
		if valueErr != nil {
			return nil, valueErr
		} else if err != nil {
			return nil, held.locateInTable(err, s.Table)
		}
		for file, bytes := range refs {
			live[file] += bytes
		}
	}
	return live, nil
}

func (e *Engine) checkValue(ctx context.Context, held *Txn, r *row.Row) error {
	if err := ctx.Err(); err != nil || !r.Kind.IsPointer() {
		return err
	}
	file, pointer, err := e.ledger.files.Resolve(r.Body())
	if err == nil {
		err = file.Verify(pointer)
	}
	if err != nil {
		return held.locate(err, row.Point(r.Key))
	}
	return nil
}

func (e *Engine) checkValueFiles(listed []manifest.ValueFile, live table.ValueRefs) error {
	recorded := table.ValueRefs{}
	for _, v := range listed {
		if v.LiveBytes != 0 {
			recorded[v.Ref.Number] = v.LiveBytes
		}
	}
	if e.stopped() == nil && !maps.Equal(recorded, live) {
		return seal.Corruptf(e.dir.Join(manifest.Name), "its count of live values is %v, and the tables' is %v", recorded, live)
	}
	for _, file := range e.ledger.files.All() {
		if live[file.Ref.Number] > 0 {
			if err := file.CheckSize(); err != nil {
				return err
			}
		}
	}
	return nil
}
