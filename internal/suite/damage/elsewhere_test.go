package damage

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestScansInARowMeetNoTableBeyondTheirRanges(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1 b=2 c=3 d=4")
	s.MustCompact()
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 200, 100) })
	storetest.Must(t, s.Close())
	s.Spoil(storetest.Noise(0, 100))
	s.Open()
	s.MustView(func(tx drey.Tx) {
		rows := 0
		for _, prefix := range []string{"a", "b", "c", "d"} {
			for range tx.Scan(drey.Prefix([]byte(prefix))) {
				rows++
			}
		}
		storetest.WantEqual(t, "rows", rows, 4)
	})
}

func TestSeeksNeedNoHashIndex(t *testing.T) {
	const withinLastHashPage = 100 // bytes before the end of a table
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 300, 100) })
	storetest.Must(t, s.Close())
	s.Damaged = true
	table := s.Paths(".table")[0]
	s.FlipBit(table, len(s.ReadFile(table))-withinLastHashPage)
	s.Open()
	_, err := s.Get(storetest.Numbered(7))
	storetest.WantError(t, err, drey.ErrCorrupt)
	s.MustView(func(tx drey.Tx) {
		c := tx.Cursor(storetest.All)
		for range 20 {
			storetest.WantEqual(t, "found", c.Seek(storetest.Numbered(7)), true)
		}
	})
}
