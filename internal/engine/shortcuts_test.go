package engine

import (
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
)

// readLetters returns a read transaction of a store whose keys are the letters.
func readLetters(t *testing.T) *Txn {
	e, err := Open(t.TempDir(), NewConfig(16<<20))
	parttest.Must(t, err)
	txn, err := e.Begin(Write)
	parttest.Must(t, err)
	for letter := byte('a'); letter <= 'z'; letter++ {
		parttest.Must(t, txn.Put(txn.Key(catalog.Root, []byte{letter}), nil, row.Never))
	}
	parttest.Must(t, txn.Commit())
	txn, err = e.Begin(Read)
	parttest.Must(t, err)
	t.Cleanup(func() {
		parttest.Must(t, txn.Rollback())
		parttest.Must(t, e.Close())
	})
	return txn
}

func TestSeeksThatStopAtTheirKeyComeToLookItUp(t *testing.T) {
	txn := readLetters(t)
	var c Cursor
	c.Reset(txn, txn.Keys(catalog.Root, nil, nil), catalog.Root.Size())
	for _, interrupt := range []func() bool{c.Next, c.Prev, func() bool { return c.Seek([]byte("absent")) }} {
		for i := range exactSeeksBeforeLookUp + 2 {
			parttest.Equal(t, "found", c.Seek([]byte("m")), true)
			parttest.Equal(t, "looked up", c.lookedUp, i >= exactSeeksBeforeLookUp)
		}
		parttest.Equal(t, "found", interrupt(), true)
	}
}

func TestScansThatFollowOneAnotherKeepTheirSources(t *testing.T) {
	txn := readLetters(t)
	for i, bounds := range []string{"ac", "cf", "gk", "km", "ac"} {
		rows := 0
		txn.Scan(txn.Keys(catalog.Root, []byte(bounds[:1]), []byte(bounds[1:])), 0, Forward, func(_, _ []byte) bool {
			rows++
			return true
		})
		parttest.Equal(t, "rows", rows, int(bounds[1]-bounds[0]))
		parttest.Equal(t, "kept after "+bounds, txn.cursor.current && txn.cursor.openEnded, 0 < i && i < 4)
	}
}
