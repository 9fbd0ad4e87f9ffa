// Package check verifies one version of a store: every checksum afresh, and that
// the files agree with each other. Its errors name the damaged file and the user's
// keys in it. It changes nothing, and takes no lock.
//
// The manifest and the log change while a store is open, so their owners, packages
// version and journal, verify those.
package check

import (
	"cmp"
	"context"
	"maps"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// Run verifies a pinned version, and the memtables that rows has above it.
func Run(ctx context.Context, dir *files.Dir, v *version.Version, rows *snapshot.Snapshot) error {
	c := &checker{dir: dir, tree: v.Tree(), rows: rows}
	if !c.tree.Ordered() {
		return seal.Corruptf(dir.Join(manifest.Name), "the tables of a run overlap")
	}
	live, err := c.checkTables(ctx)
	if err != nil {
		return err
	}
	if err := c.checkValueFiles(v.Values, live); err != nil {
		return err
	}
	if err := c.checkMemtables(ctx); err != nil {
		return err
	}
	return history.Verify(ctx, rows)
}

type checker struct {
	dir  *files.Dir
	tree *tree.Tree
	rows *snapshot.Snapshot
}

// checkTables returns the bytes that the tables point at in each value file.
func (c *checker) checkTables(ctx context.Context) (table.ValueRefs, error) {
	live, seen := table.ValueRefs{}, map[*table.Table]bool{}
	for s := range c.tree.Slices() {
		if seen[s.Table] {
			continue
		}
		seen[s.Table] = true
		var valueErr error
		refs, err := s.Table.ValueRefs()
		if err == nil {
			err = s.Table.Check(func(r *row.Row) error {
				if s.Share == 1 && !s.Span.Contains(r.Key) {
					return seal.Corruptf(c.dir.Join(s.Table.Name()), "key %q lies outside the table's recorded bounds", r.Key)
				}
				valueErr = c.checkValue(ctx, r)
				return valueErr
			})
		}
		if valueErr != nil {
			return nil, valueErr
		} else if err != nil {
			return nil, c.locateInTable(err, s.Table)
		}
		for file, bytes := range refs {
			live[file] += bytes
		}
	}
	return live, nil
}

func (c *checker) checkValue(ctx context.Context, r *row.Row) error {
	if err := ctx.Err(); err != nil || !r.Kind.IsPointer() {
		return err
	}
	file, pointer, err := c.rows.Values.Resolve(r.Body())
	if err == nil {
		err = file.Verify(ctx, pointer)
	}
	if err != nil && ctx.Err() == nil {
		return c.locate(err, row.Point(r.Key))
	}
	return err
}

func (c *checker) checkValueFiles(listed []manifest.ValueFile, live table.ValueRefs) error {
	recorded := table.ValueRefs{}
	for _, v := range listed {
		if v.LiveBytes == 0 {
			continue
		}
		recorded[v.Ref.Number] = v.LiveBytes
		if err := c.dir.CheckSize(v.Ref.Name(files.Values), v.Bytes); err != nil {
			return err
		}
	}
	if !maps.Equal(recorded, live) {
		return seal.Corruptf(c.dir.Join(manifest.Name), "its count of live values is %v, and the tables' is %v", recorded, live)
	}
	return nil
}

func (c *checker) checkMemtables(ctx context.Context) (err error) {
	if err := c.rows.VerifyMemory(); err != nil {
		return err
	}
	readErr := c.rows.Memtables().Each(row.All, table.Strict, func(r *row.Row) bool {
		err = c.checkValue(ctx, r)
		return err == nil
	})
	return cmp.Or(err, readErr)
}
