package compression

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

func TestGetOfKeysThatSharePrefixesAllocatesNothing(t *testing.T) {
	const rows = 1000
	for _, prefixBytes := range []int{40, 300} {
		s := storetest.InMemory(t, drey.Options{}, storetest.Manual, func(c *engine.Config) { c.CheckBytes = false })
		keys := make([][]byte, rows)
		s.MustUpdate(func(tx drey.Tx) {
			for i := range keys {
				keys[i] = append(textOf(i/100, prefixBytes), storetest.Numbered(i)...)
				storetest.Must(t, tx.Put(keys[i], []byte("value")))
			}
		})
		s.MustCompact()
		storetest.WantAtMost(t, "the table", s.FileBytes(".table"), int64(rows*prefixBytes))
		tx := s.MustBegin(drey.Read)
		// One run has all the Gets, since the average over runs is rounded down.
		allocations := testing.AllocsPerRun(3, func() {
			for _, key := range keys {
				value, err := tx.Get(key)
				_, absent := tx.Get(key[:len(key)-1])
				if err != nil || string(value) != "value" || !errors.Is(absent, drey.ErrNotFound) {
					t.Fatalf("got %q, and the errors %v and %v", value, err, absent)
				}
			}
		})
		storetest.WantEqual(t, "allocations", allocations, 0)
	}
}

// With both copies of the dictionary spoiled, whatever unpacks a value fails. The
// keys are too short to be packed.
func TestOnlyAskingForAValueUnpacksIt(t *testing.T) {
	const rows, identityBytes = 2000, 16
	key := func(i int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(i)) }
	for _, setting := range compressing {
		for _, settled := range []bool{true, false} {
			t.Run(fmt.Sprint(setting, settled), func(t *testing.T) {
				s := storetest.InMemory(t, drey.Options{Compression: setting}, storetest.Manual)
				s.MustUpdate(func(tx drey.Tx) {
					for i := range rows {
						storetest.Must(t, tx.Put(key(i), textOf(i, 200)))
					}
				})
				storetest.Must(t, s.Close())
				for _, path := range s.Paths(".table") {
					file := s.ReadFile(path)
					s.FlipBit(path, 0)
					s.FlipBit(path, bytes.LastIndex(file, file[:identityBytes]))
				}
				s.Damaged = true
				s.Open()
				tx := s.MustBegin(drey.Write)
				for i := 1; i < rows && !settled; i += 100 {
					storetest.Must(t, tx.Put(key(i), nil))
				}
				storetest.WantEqual(t, "Keys", len(slices.Collect(tx.Keys(storetest.All))), rows)
				storetest.WantEqual(t, "Count", storetest.Need(tx.Count(drey.Range{Start: key(10)}))(t), rows-10)
				storetest.Need(tx.Estimate(drey.Range{Start: key(10)}))(t)
				forward, backward := tx.Cursor(storetest.All), tx.Cursor(storetest.All)
				for i := range rows {
					storetest.WantEqual(t, "Has", storetest.Need(tx.Has(key(i)))(t), true)
					storetest.Need(tx.Expiry(key(i)))(t)
					storetest.WantEqual(t, "Next", forward.Next() && bytes.Equal(forward.Key(), key(i)), true)
					storetest.WantEqual(t, "Prev", backward.Prev() && bytes.Equal(backward.Key(), key(rows-1-i)), true)
				}
				storetest.WantEqual(t, "Seek", forward.Seek(key(500)), true)
				storetest.Must(t, tx.Err())
				storetest.WantEqual(t, "bytes of a value", len(forward.Value()), 0)
				storetest.WantError(t, tx.Err(), drey.ErrCorrupt)
			})
		}
	}
}
