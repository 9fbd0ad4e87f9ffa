package table

import (
	"math"
	"sort"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

// Totals counts rows.
type Totals struct {
	// Keys counts those that have a value, lapsed or not.
	Keys, Tombstones int64
	// Bytes is the size of those keys and values, as they were put.
	Bytes int64
}

// AddRow counts a row.
func (t *Totals) AddRow(r *row.Row) { t.add(len(r.Key), r) }

func (t *Totals) add(keyBytes int, r *row.Row) {
	size := int64(len(r.Body()))
	switch {
	case r.Kind == row.Tombstone:
		t.Tombstones++
		return
	case r.Kind.IsPacked():
		size = int64(dictionary.Size(r.Body()))
	case r.Kind.IsPointer():
		p, _ := blob.ParsePointer(r.Body()) // reading the value reports a malformed one
		size = p.Length
	}
	t.Keys, t.Bytes = t.Keys+1, t.Bytes+int64(keyBytes)+size
}

// Plus returns the sum of t and a multiple of other.
func (t Totals) Plus(other Totals, times float64) Totals {
	scaled := func(n int64) int64 { return int64(math.Round(float64(n) * times)) }
	return Totals{t.Keys + scaled(other.Keys), t.Tombstones + scaled(other.Tombstones), t.Bytes + scaled(other.Bytes)}
}

// Rows returns the rows of both kinds.
func (t Totals) Rows() int64 { return t.Keys + t.Tombstones }

// All returns the table's totals. It reads nothing, unless the table is old, and
// they are then an estimate.
func (t *Table) All() (Totals, error) {
	if !t.Old {
		return t.Totals, nil
	}
	r, err := t.reader()
	if err != nil {
		return Totals{}, err
	}
	return r.totalsOfOld(), nil
}

// Before counts the rows before key. In an old table that is an estimate. The
// iterator's next move must be a seek.
func (it *Iterator) Before(key []byte) (Totals, error) {
	at, ok := it.seek(key)
	if !ok {
		return Totals{}, it.err
	}
	return it.totalsAt(at)
}

// totalsAt counts the rows before an offset in the current block.
func (it *Iterator) totalsAt(at int) (Totals, error) {
	if it.old {
		return Totals{}.Plus(it.totalsOfOld(), (float64(it.number)+it.shareBefore(at))/float64(it.dataBlocks)), nil
	}
	totals := it.block.totalsBefore()
	for next := 0; next < at; {
		shared, suffixAt, payloadAt, end, f := it.measure(it.block, next)
		if end > it.rowsEnd {
			return Totals{}, it.malformed(it.number)
		}
		r, suffixBytes := row.Row{Payload: it.block[payloadAt:end]}, payloadAt-suffixAt
		if err := it.setKind(&r, f); err != nil {
			return Totals{}, err
		}
		if f >= packedSuffix {
			suffixBytes = dictionary.Size(it.block[suffixAt:payloadAt])
		}
		totals.add(shared+suffixBytes, &r)
		next = end
	}
	return totals, nil
}

// shareBefore returns how much of the current block's rows lies before an offset.
func (it *Iterator) shareBefore(at int) float64 {
	first := it.restarts.offset(0)
	return min(max(float64(at-first)/float64(max(it.rowsEnd-first, 1)), 0), 1)
}

// SeekRank moves to the row that has so many before it, or in an old table to one
// near that. Next may follow.
func (it *Iterator) SeekRank(rank int64) *row.Row {
	if it.err != nil {
		return nil
	}
	// The row is in a block from low up to high, before which lie so many rows.
	low, high, lowRank, highRank := 0, it.dataBlocks, int64(0), int64(it.reader.rows)
	for try := 0; low < high && lowRank <= rank && rank < highRank; try++ {
		blocks := float64(high-low) * float64(rank-lowRank) / float64(highRank-lowRank)
		if try >= 3 && try%2 == 1 { // the rows are too uneven to go by guesses alone
			blocks = float64(high-low) / 2
		}
		if !it.jump(low + int(blocks)) {
			return nil
		}
		if it.old {
			_, share := math.Modf(blocks)
			return it.seekOffset(it.restarts.offset(int(share * float64(it.restarts.count()))))
		}
		before, at := it.block.totalsBefore().Rows(), 0
		if before > rank {
			high, highRank = it.number, before
			continue
		}
		for ; before < rank && at < it.rowsEnd; before++ {
			_, _, _, at, _ = it.measure(it.block, at)
		}
		if at < it.rowsEnd {
			return it.seekOffset(at)
		}
		low, lowRank = it.number+1, before
	}
	return nil
}

// seekOffset moves to the row that starts at an offset in the current block.
func (it *Iterator) seekOffset(at int) *row.Row {
	restart := sort.Search(it.restarts.count()-1, func(i int) bool { return it.restarts.offset(i+1) > at })
	it.at, it.previous = it.restarts.offset(restart), it.anchor()
	if !it.decode(at+1, math.MaxInt, false) {
		return nil
	}
	it.index = len(it.rows) - 1
	return &it.rows[it.index]
}
