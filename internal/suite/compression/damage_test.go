package compression

import (
	"os"
	"runtime"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// A flush tries the dictionaries of old tables, wherever their keys lie.
func TestADictionaryThatTheDiskCannotReadStopsNoFlush(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be cut short")
	}
	const rows, valueBytes = 6000, 200
	s := storetest.In(t, t.TempDir(), drey.Options{Compression: drey.FastCompression}, storetest.Manual)
	put := func(first byte) {
		s.MustUpdate(func(tx drey.Tx) {
			for i := range rows {
				storetest.Must(t, tx.Put([]byte{first, byte(i >> 8), byte(i)}, textOf(i, valueBytes)))
			}
		})
	}
	put('a')
	s.Reopen()
	s.MustView(func(tx drey.Tx) { storetest.Need(tx.Has([]byte{'a', 0, 1}))(t) }) // which maps the table
	put('b')
	path := s.Paths(".table")[0]
	whole := s.ReadFile(path)
	storetest.WantAtMost(t, "the packed table", len(whole), rows*valueBytes*9/10)
	storetest.Must(t, os.Truncate(path, 0))
	err := s.Close()
	storetest.Must(t, os.WriteFile(path, whole, 0o600))
	storetest.Must(t, err)
	storetest.WantEqual(t, "logs that were not flushed", len(s.Paths(".log")), 0)
	s.Open()
	storetest.WantValue(t, s, "b\x00\x07", string(textOf(7, valueBytes)))
}
