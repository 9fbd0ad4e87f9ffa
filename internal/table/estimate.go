package table

import (
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/row"
)

// Rows of one table may compress very differently, so these estimates go by
// what the blocks take on disk.

// Position estimates the share of the table's file that lies before key.
func (t *Table) Position(key []byte) (float64, error) {
	var it Iterator
	it.Reset(t, Lazy)
	if !it.seek(key) {
		return 0, it.err
	}
	start, end, err := it.reader.locate(it.number)
	if err != nil {
		return 0, err
	}
	inBlock := float64(it.index) / float64(it.count)
	data := float64(start) + inBlock*float64(end-start)
	// The indexes are shared out evenly.
	indexBytes, err := t.indexBytes(it.reader)
	indexes := indexBytes * (float64(it.number) + inBlock) / float64(it.reader.dataBlocks)
	return (data + indexes) / float64(t.FileBytes), err
}

// indexBytes returns the size of all that follows the data blocks.
func (t *Table) indexBytes(r *reader) (float64, error) {
	dataBytes, _, err := r.locate(r.dataBlocks)
	return float64(t.FileBytes - dataBytes), err
}

// Footprint estimates the bytes of the file that one of its rows accounts for.
func (t *Table) Footprint(r *row.Row) int64 {
	// The pages of a very small table would make each of its rows seem huge.
	const maxOverhead = 2
	average := int64(float64(r.Size()) * min(float64(t.FileBytes)/float64(t.RowBytes), maxOverhead))
	if t.FileBytes >= t.RowBytes {
		return average
	}
	var it Iterator
	it.Reset(t, Lazy)
	if !it.seek(r.Key) {
		return average
	}
	start, end, blockErr := it.reader.locate(it.number)
	indexBytes, indexErr := t.indexBytes(it.reader)
	if blockErr != nil || indexErr != nil {
		return average
	}
	return int64(float64(end-start)*it.block.shareOf(it.index) + indexBytes/float64(it.reader.rows))
}

// shareOf estimates row i's part in the block's compressed size, by how well
// each row would compress alone.
func (b block) shareOf(i int) float64 {
	own, total := 0, 1
	for j := range b.count() {
		var r row.Row
		encoded := b.from(j)
		size := compress.Estimate(encoded[:r.Decode(encoded)])
		total += size
		if j == i {
			own = size
		}
	}
	return float64(own) / float64(total)
}
