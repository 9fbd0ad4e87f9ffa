package check_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/check"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// healthy returns a store whose bucket "outer"/"inner" has small keys and a large one.
func healthy(t *testing.T) *parttest.Store {
	s := parttest.New(t)
	parttest.Must(t, s.Apply(s.Write(parttest.NewBucket(catalog.Root, "outer", 2), parttest.NewBucket(2, "inner", 3))))
	parttest.Must(t, s.Apply(s.Write(parttest.RowsIn(3, parttest.Numbered(100, "small")+" photo="+parttest.Large))))
	parttest.Must(t, run(t, s))
	return s
}

func run(t *testing.T, s *parttest.Store) error {
	return check.Run(t.Context(), s.Dir, s.Current(), s.Snapshot())
}

func TestDamageAfterAnEarlierCheckIsFoundWithItsFileAndKeys(t *testing.T) {
	for _, c := range []struct {
		kind       files.Kind
		text, keys string
	}{{files.Table, "50small", `the keys after "k0004`}, {files.Values, parttest.Large, `key "photo"`}} {
		s := healthy(t)
		paths := s.Files(c.kind)
		path := paths[len(paths)-1]
		s.Damage(path, c.text)
		before := s.Disk.KillImage()
		parttest.WantError(t, run(t, s), seal.ErrCorrupt, path, c.keys, `in bucket "outer"/"inner"`)
		parttest.Equal(t, "the store is unchanged", parttest.SameFiles(t, before, s.Disk, parttest.Path), true)
	}
}

func TestAManifestThatDisagreesWithTheTablesIsFound(t *testing.T) {
	s := healthy(t)
	miscounted := *s.Current()
	miscounted.Values = slices.Clone(miscounted.Values)
	miscounted.Values[0].LiveBytes++
	parttest.WantError(t, check.Run(t.Context(), s.Dir, &miscounted, s.Snapshot()), seal.ErrCorrupt, "count of live values")

	whole := s.Current().Tree().Runs[0].Slices[0]
	narrow := whole
	narrow.Span.End = row.Successor(narrow.Span.Start)
	for want, list := range map[string][]tree.Slice{"overlap": {whole, whole}, "recorded bounds": {narrow}} {
		wrong := version.Version{Tables: tree.Listed(tree.New(&tree.Run{Slices: list})), Values: s.Current().Values}
		parttest.WantError(t, check.Run(t.Context(), s.Dir, &wrong, s.Snapshot()), seal.ErrCorrupt, want)
	}
}

func TestARowThatWasAlteredInMemoryIsFound(t *testing.T) {
	s := healthy(t)
	rows := s.Snapshot()
	rows.Frozen = parttest.Memtable(parttest.Rows("a=1"))
	parttest.Alter(t, rows.Frozen, "a")
	parttest.WantError(t, check.Run(t.Context(), s.Dir, s.Current(), rows), memtable.ErrAltered)
}

func TestAShortageOrACancelledCheckIsNotCalledDamage(t *testing.T) {
	s := healthy(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	parttest.Equal(t, "the error", check.Run(ended, s.Dir, s.Current(), s.Snapshot()), context.Canceled)
	parttest.FailAll(s.Disk, faulty.Read, vfs.ErrShortage)
	err := run(t, s)
	parttest.WantError(t, err, vfs.ErrShortage)
	parttest.Equal(t, "it speaks of damage", errors.Is(err, seal.ErrCorrupt) || strings.Contains(err.Error(), "affects"), false)
}
