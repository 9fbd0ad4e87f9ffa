package table

import "github.com/dreydb/drey/internal/row"

// Rows of one table may compress very differently, so these estimates go by what
// they take on disk.

// Position estimates the share of the table's file that lies before key.
func (t *Table) Position(key []byte) (float64, error) {
	var it Iterator
	it.Reset(t, Lazy)
	at, ok := it.seek(key)
	if !ok {
		return 0, it.err
	}
	start, end, err := it.locate(it.number)
	if err != nil {
		return 0, err
	}
	dataEnd, _, err := it.locate(it.dataBlocks)
	if err != nil {
		return 0, err
	}
	before, err := it.totalsAt(at)
	data := float64(start-t.DictionaryBytes) + it.shareBefore(at)*float64(end-start)
	// All that is not data is shared out evenly among the rows.
	rest := float64(t.FileBytes-dataEnd+t.DictionaryBytes) * float64(before.Rows()) / float64(max(it.reader.rows, 1))
	return (data + rest) / float64(t.FileBytes), err
}

// maxOverhead bounds a footprint, as a multiple of the row's size. The pages of a
// very small table would make each of its rows seem huge.
const maxOverhead = 2

// Footprint estimates the bytes of the file that a row, as Get found it, accounts
// for: its payload, and a part of all else that goes by the size of its key.
func (t *Table) Footprint(found *row.Row) int64 {
	const fixedBytes = 8
	if t.Old {
		return t.footprintOfOld(found)
	}
	r := t.opened.Load() // Get has opened it
	share := float64(len(found.Key)+fixedBytes) / (float64(r.keyBytes) + fixedBytes*float64(r.rows) + 1)
	rest := int64(share * float64(t.FileBytes-int64(r.payloadBytes)))
	return min(int64(len(found.Payload))+rest, maxOverhead*int64(found.Size()))
}
