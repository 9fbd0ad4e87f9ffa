package memtable_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
)

// walk returns the rows of an iterator, where a tombstone has no value.
func walk(first *row.Row, next func() *row.Row) string {
	var rows []string
	for r := first; r != nil; r = next() {
		rows = append(rows, fmt.Sprintf("%s=%s", r.Key[1:], r.Payload))
	}
	return strings.Join(rows, " ")
}

func TestAStrictIteratorGivesTheNewestRowsInBothDirections(t *testing.T) {
	it := memtable.NewStrictIterator(parttest.Memtable(parttest.Rows("a=1 b=1 c=1 d=1 e=1 a=2 e b..d c=3")))
	parttest.Equal(t, "forward", walk(it.SeekGE(nil), it.Next), "a=2 b= c=3 d=1 e=")
	parttest.Equal(t, "backward", walk(it.SeekLT(row.MaxKey), it.Prev), "e= d=1 c=3 b= a=2")
	parttest.Equal(t, "from the middle", walk(it.SeekGE(parttest.Key("d")), it.Next), "d=1 e=")
	parttest.Must(t, it.Err())
}

func TestAStrictIteratorStopsAtARowThatWasAltered(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(lent *row.Row)
		later string
	}{
		"a value":                       {func(r *row.Row) { r.Payload[0]++ }, ""},
		"a key":                         {func(r *row.Row) { r.Key[1] = 'z' }, ""},
		"the key of a row now outdated": {func(r *row.Row) { r.Key[1] = 'z' }, "b=4"},
		"the key of a row now deleted":  {func(r *row.Row) { r.Key[1] = 'z' }, "b..c"},
	} {
		t.Run(name, func(t *testing.T) {
			rows := parttest.Memtable(parttest.Rows("a=1 b=2 c=3"))
			var lent row.Row
			parttest.Equal(t, "found", rows.Get(parttest.Key("b"), row.Hash(0, parttest.Key("b")), &lent), true)
			rows.Table().Apply(parttest.Rows(c.later))
			c.alter(&lent)
			it := memtable.NewStrictIterator(rows.Table().Snapshot())
			parttest.Equal(t, "rows", walk(it.SeekGE(nil), it.Next), "a=1")
			parttest.WantError(t, it.Err(), memtable.ErrAltered)
		})
	}
}

func TestAVerifiedRowCannotBeAlteredAfterwards(t *testing.T) {
	rows := parttest.Memtable(parttest.Rows("balance=100"))
	verified := memtable.NewStrictIterator(rows).SeekGE(nil)
	parttest.Alter(t, rows, "balance")
	parttest.Equal(t, "the value", string(verified.Payload), "100")
}
