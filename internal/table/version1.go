package table

import (
	"encoding/binary"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/row"
)

// Tables of version 1 are read until merges have replaced them. They have large
// units, also when they are encrypted, and no dictionary. Each block is packed as a
// whole by package compress, and a block of data is
//
//	count u16 | offset of each row u16 | rows
//
// with rows as the log has them. So every row is a restart that shares nothing.

const methodBytes = 1

func (r *reader) unpackOld(n int, packed []byte) (block []byte, unpacked bool, err error) {
	block, method, ok := compress.Unpack(packed)
	if !ok {
		return nil, false, r.malformed(n)
	}
	return block, method != compress.None, nil
}

func (b block) restartsOfOld() restarts {
	if len(b) < 2 {
		return nil
	}
	end := 2 + 2*int(binary.LittleEndian.Uint16(b))
	if end >= len(b) {
		return nil
	}
	return restarts(b[2:end])
}

func (b block) measureOld(at int) (shared, suffixAt, payloadAt, end int, f flags) {
	if at == len(b) {
		return 0, 0, 0, noMoreRows, 0
	}
	var r row.Row
	size := r.Decode(b[min(at, len(b)):])
	if size == 0 || r.Kind.IsRange() {
		return 0, 0, 0, malformedRow, 0
	}
	end = at + size
	return 0, end - len(r.Payload) - len(r.Key), end - len(r.Payload), end, flagsOf(r.Kind)
}

// totalsOfOld estimates the totals of the whole table.
func (r *reader) totalsOfOld() Totals {
	const headerBytes = 3
	m, rows := r.meta, int64(r.rows)
	tombstones := rows * min(m.TombstoneBytes, m.RowBytes, maxFileBytes) / max(m.RowBytes, 1)
	keys := rows - tombstones
	return Totals{Keys: keys, Tombstones: tombstones, Bytes: max(m.RowBytes-m.TombstoneBytes-headerBytes*keys, 0) + m.ValueBytes}
}

// SampleOld estimates the totals of a span in a table of version 1, whose blocks may
// hold very different numbers of rows. It counts the blocks at the two ends, and a few
// of those between. The iterator's next move must be a seek.
func (it *Iterator) SampleOld(span row.Span) (Totals, error) {
	const mostBlocks = 32
	end, ok := it.seek(span.End)
	if !ok {
		return Totals{}, it.err
	}
	last := it.number
	totals := it.countOld(end)
	start, ok := it.seek(span.Start)
	if !ok {
		return Totals{}, it.err
	}
	first := it.number
	totals = totals.Plus(it.countOld(start), -1)
	if first >= last {
		return totals, nil
	}
	totals = totals.Plus(it.countOld(it.rowsEnd), 1)
	between := last - first - 1
	for i, blocks := 0, min(between, mostBlocks); i < blocks; i++ {
		if !it.enter(first + 1 + (2*i+1)*between/(2*blocks)) {
			return Totals{}, it.err
		}
		totals = totals.Plus(it.countOld(it.rowsEnd), float64(between)/float64(blocks))
	}
	return totals, nil
}

// countOld counts the current block's rows before an offset. A malformed one is left
// for a read of it to report.
func (it *Iterator) countOld(end int) (totals Totals) {
	var r row.Row
	for i := 0; i < it.restarts.count() && it.restarts.offset(i) < end; i++ {
		if r.Decode(it.block[it.restarts.offset(i):]) > 0 {
			totals.AddRow(&r)
		}
	}
	return totals
}

// footprintOfOld goes by what the row's block takes on disk, and by how well each of
// its rows would compress alone.
func (t *Table) footprintOfOld(r *row.Row) int64 {
	average := int64(float64(r.Size()) * min(float64(t.FileBytes)/float64(t.RowBytes), maxOverhead))
	if t.FileBytes >= t.RowBytes {
		return average
	}
	var it Iterator
	it.Reset(t, Lazy)
	if _, ok := it.seek(r.Key); !ok {
		return average
	}
	start, end, blockErr := it.locate(it.number)
	dataEnd, _, indexErr := it.locate(it.dataBlocks)
	if blockErr != nil || indexErr != nil {
		return average
	}
	var each row.Row
	total := 1
	for i := range it.restarts.count() {
		encoded := it.block[min(it.restarts.offset(i), len(it.block)):]
		total += compress.Estimate(encoded[:each.Decode(encoded)])
	}
	return (end-start)*int64(compress.Estimate(r.Append(nil)))/int64(total) + (t.FileBytes-dataEnd)/int64(max(it.reader.rows, 1))
}

// OldCompression returns the setting that a table of version 1 shows: the strongest
// among a few of its blocks. Those that did not shrink show none.
func (t *Table) OldCompression() (setting compress.Method, err error) {
	const tries = 16
	r, err := t.reader()
	if err != nil {
		return compress.None, err
	}
	for n := 0; n < r.blocks; n += divideUp(r.blocks, tries) {
		start, end, err := r.locate(n)
		if err != nil {
			return compress.None, err
		}
		packed, err := r.Unseal(start, end-start)
		if err != nil {
			return compress.None, err
		}
		setting = max(setting, compress.MethodOf(packed))
	}
	return setting, nil
}
