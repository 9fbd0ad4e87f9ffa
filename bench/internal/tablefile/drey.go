package tablefile

import (
	"errors"
	"iter"
	"sync/atomic"

	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

func init() {
	Register(Kind{
		Store: result.Store{
			Name: "drey", Role: result.Subject,
			Settings: "one sorted run, cut into files as the store cuts it; mapped, with a hash index; ReadAndBuild verifies every checksum, as a merge does",
		},
		Module: "github.com/dreydb/drey",
		Open: func(path string) (Format, error) {
			const defaultMemory = 128 << 20
			config := engine.NewConfig(defaultMemory)
			dir, err := files.OpenDir(config.FS, path, config.Files)
			if err != nil {
				return nil, err
			}
			config.Table.BlockBytes = blockBytes
			return &dreyTables{dir: dir, builder: table.NewBuilder(dir, config.Table, 0, false)}, nil
		},
	})
}

// dreyTables holds each table as a tree of one run, since Drey's files have a
// bounded size. So every read here also pays for finding the file.
type dreyTables struct {
	dir     *files.Dir
	builder *table.Builder
	trees   []*tree.Tree
	pending []tree.Slice // of the run being built
	merged  tree.Merged
	found   row.Row
}

func (t *dreyTables) add(r *row.Row) error {
	if t.builder.Full(r.Key) {
		if err := t.cut(); err != nil {
			return err
		}
	}
	return t.builder.Add(r, row.Hash(t.dir.Seed, r.Key))
}

func (t *dreyTables) cut() error {
	file, span, err := t.builder.Finish()
	if err == nil {
		t.pending = append(t.pending, tree.Slice{Table: file, Span: span, Share: 1})
	}
	return err
}

func (t *dreyTables) finish() error {
	if err := t.cut(); err != nil {
		return err
	}
	t.trees, t.pending = append(t.trees, tree.New(&tree.Run{Slices: t.pending})), nil
	return t.builder.Sync()
}

func (t *dreyTables) Build(rows iter.Seq2[[]byte, []byte], _ int) error {
	var r row.Row
	for r.Key, r.Payload = range rows {
		if err := t.add(&r); err != nil {
			return err
		}
	}
	return t.finish()
}

func (t *dreyTables) first(access table.Access, from ...int) *row.Row {
	t.merged.Reset(row.All)
	for _, i := range from {
		t.merged.AddRuns(t.trees[i].Runs, access)
	}
	return t.merged.SeekGE(nil)
}

func (t *dreyTables) Copy(from int) error {
	for r := t.first(table.Strict, from); r != nil; r = t.merged.Next() {
		if err := t.add(r); err != nil {
			return err
		}
	}
	if err := t.merged.Err(); err != nil {
		return err
	}
	return t.finish()
}

func (t *dreyTables) Scan(from int, d *Digest) error { return t.Merge([]int{from}, d) }

// Merge streams the rows, as Bucket.Scan does.
func (t *dreyTables) Merge(from []int, d *Digest) error {
	sink := table.Sink{Ends: new(atomic.Uint64), Edits: new(uint64)}
	add := func(key, value []byte) bool {
		d.Add(key, value)
		return true
	}
	for r := t.first(table.Lazy, from...); r != nil; r = t.merged.Stream(&sink, add).Current {
		d.Add(r.Key, r.Payload)
	}
	return t.merged.Err()
}

func (t *dreyTables) Get(from int, key []byte, visit func([]byte)) error {
	ok, _, err := t.trees[from].Get(key, row.Hash(t.dir.Seed, key), &t.found)
	if ok {
		visit(t.found.Payload)
	}
	return err
}

func (t *dreyTables) DropLast() (err error) {
	last := len(t.trees) - 1
	for file := range t.trees[last].Tables() {
		file.Close()
		err = errors.Join(err, t.dir.Remove(file.Name()))
	}
	t.trees = t.trees[:last]
	return err
}

func (t *dreyTables) Close() (err error) {
	t.builder.Discard()
	for len(t.trees) > 0 {
		err = errors.Join(err, t.DropLast())
	}
	t.dir.Close()
	return err
}
