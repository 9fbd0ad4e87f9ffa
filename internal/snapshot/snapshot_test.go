package snapshot_test

import (
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

func TestEachSourceHidesThoseThatAreOlder(t *testing.T) {
	s, spills := parttest.New(t), parttest.New(t)
	s.Add("a=runs b=runs c=runs d=runs e=runs x=1 y=1")
	spills.Add("a=spilled b=spilled")
	rows := s.Snapshot()
	rows.Frozen = parttest.Memtable(parttest.Rows("a=frozen b=frozen c=frozen d=frozen x"))
	rows.Active = parttest.Memtable(parttest.Rows("a=active b=active c=active y..z"))
	rows.Spilled = spills.Current().Tree().Runs
	rows.Uncommitted = parttest.Memtable(parttest.Rows("a=own"))
	parttest.Equal(t, "rows", parttest.Read(t, rows), "a=own b=spilled c=active d=frozen e=runs")
	parttest.Equal(t, "rows in memtables", parttest.Read(t, rows.Memtables()), "a=active b=active c=active d=frozen")
	parttest.Equal(t, "runs with rows", rows.Rows(new(tree.Merged), row.All, table.Lazy), 1)
	parttest.Equal(t, "runs with rows past the last key", rows.Rows(new(tree.Merged), row.Point(parttest.Key("z")), table.Lazy), 0)
}

func TestARowLapsesAtTheSnapshotsOwnTime(t *testing.T) {
	rows := snapshot.Snapshot{Active: parttest.Memtable(row.Append(nil, row.Inline, parttest.Key("a"), []byte("1"), 100)), Now: 99}
	parttest.Equal(t, "rows before the expiry", parttest.Read(t, &rows), "a=1")
	rows.Now++
	parttest.Equal(t, "rows at the expiry", parttest.Read(t, &rows), "")
}

func TestGetReturnsACopyThatIsNilOnlyForAMissingKey(t *testing.T) {
	rows := snapshot.Snapshot{Active: parttest.Memtable(parttest.Rows("a=1 empty= gone"))}
	for key, exists := range map[string]bool{"a": true, "empty": true, "gone": false, "b": false} {
		value, err := rows.Get(parttest.Key(key), table.Lazy)
		parttest.Must(t, err)
		parttest.Equal(t, key+" exists", value != nil, exists)
		clear(value)
	}
	parttest.Equal(t, "rows", parttest.Read(t, &rows), "a=1 empty=")
}

func TestDamageIsAnErrorAndNotAMissingKey(t *testing.T) {
	for kind, text := range map[files.Kind]string{files.Table: "small", files.Values: parttest.Large} {
		s := parttest.New(t)
		s.Add("a=" + parttest.Large + " b=small")
		parttest.Equal(t, "rows", s.Contents(), "a="+parttest.Large+" b=small")
		s.Damage(s.Files(kind)[0], text)
		_, err := s.Snapshot().Get(parttest.Key("a"), table.Strict)
		parttest.WantError(t, err, seal.ErrCorrupt)
	}
}

func TestChildIsFoundOnlyWithinItsParent(t *testing.T) {
	rows := snapshot.Snapshot{Active: parttest.Memtable(parttest.NewBucket(catalog.Root, "a", 2), parttest.NewBucket(2, "b", 3))}
	for parent, want := range map[catalog.Bucket]catalog.Bucket{catalog.Root: 0, 2: 3} {
		got, err := rows.Child(parent, "b")
		parttest.Must(t, err)
		parttest.Equal(t, "the child", got, want)
	}
}

func TestVerifyMemoryLooksAtEveryMemtable(t *testing.T) {
	altered := parttest.Memtable(parttest.Rows("a=1"))
	parttest.Must(t, (&snapshot.Snapshot{Active: altered}).VerifyMemory())
	parttest.Alter(t, altered, "a")
	hiding := parttest.Memtable(parttest.Rows("a..z"))
	for _, rows := range []snapshot.Snapshot{{Uncommitted: altered}, {Active: altered}, {Active: hiding, Frozen: altered}} {
		parttest.WantError(t, rows.VerifyMemory(), memtable.ErrAltered)
	}
}
