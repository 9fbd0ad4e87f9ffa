package table

import (
	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// Files are mapped for random access, so a scan reads ahead by itself: after a
// few blocks, and further each time.
const (
	blocksBeforePrefetch = 8
	minPrefetchBlocks    = 32
	maxPrefetchBlocks    = 512
)

// A scan prefetches its rows from memory so far ahead, and so many at a time.
const (
	ReadAheadBytes  = 2 << 10
	RowsPerPrefetch = 4
)

// Iterator is a row.Iterator over one table. Reset makes it ready.
type Iterator struct {
	row          row.Row
	block        block
	index, count int // of the row in the block, and of the block's rows
	number       int // of the block

	reader *reader
	access Access
	err    error

	untilPrefetch  int // blocks
	prefetchBlocks int
}

// Reset points the iterator at t. Its next move must be a seek.
func (it *Iterator) Reset(t *Table, access Access) {
	*it = Iterator{access: access}
	it.reader, it.err = t.reader()
}

// Err returns the failure that ended the iteration, if any.
func (it *Iterator) Err() error { return it.err }

// SeekGE moves to the first row at or after key.
func (it *Iterator) SeekGE(key []byte) *row.Row {
	if !it.seek(key) {
		return nil
	}
	it.index--
	return it.Next()
}

// SeekLT moves to the last row before key.
func (it *Iterator) SeekLT(key []byte) *row.Row {
	if !it.seek(key) {
		return nil
	}
	return it.Prev()
}

// seek enters the block where key belongs, with index at the number of its
// rows that come before key.
func (it *Iterator) seek(key []byte) (ok bool) {
	if it.err != nil {
		return false
	}
	it.untilPrefetch, it.prefetchBlocks = blocksBeforePrefetch, minPrefetchBlocks
	number, err := it.reader.findBlock(key, it.access)
	it.err = err
	if err != nil || !it.enter(number) {
		return false
	}
	prefetch.Bytes(it.block[:min(len(it.block), MaxBlockBytes)]) // or the search would miss at every step
	it.index, ok = it.block.search(it.count, key)
	if !ok {
		it.err = it.reader.malformed(number)
	}
	return ok
}

// Next moves to the following row.
func (it *Iterator) Next() *row.Row {
	it.index++
	if it.index >= it.count {
		if !it.step(1) {
			return nil
		}
		it.index = 0
	}
	block, at := it.block, it.block.offset(it.index)
	keyEnd, end := row.Plain(block, at)
	if end == 0 {
		return it.decode(1)
	}
	if it.index%RowsPerPrefetch == 0 {
		prefetch.Ahead(&block[at], ReadAheadBytes, min(RowsPerPrefetch*(end-at), ReadAheadBytes))
	}
	it.row.Key, it.row.Payload, it.row.Kind = block[at+row.PlainKeyStart:keyEnd:keyEnd], block[keyEnd:end:end], row.Inline
	return &it.row
}

// Prev moves to the preceding row.
func (it *Iterator) Prev() *row.Row {
	it.index--
	if it.index < 0 {
		if !it.step(-1) {
			return nil
		}
		it.index = it.count - 1
	}
	return it.decode(-1)
}

// decode reads the current row, and prefetches those further in a direction.
func (it *Iterator) decode(direction int) *row.Row {
	encoded := it.block.from(it.index)
	size := it.row.Decode(encoded)
	if size == 0 || it.row.Kind.IsRange() {
		it.err = it.reader.malformed(it.number)
		return nil
	}
	prefetch.Ahead(&encoded[0], direction*ReadAheadBytes, min(size, ReadAheadBytes))
	return &it.row
}

// step enters the neighbouring block in a direction, 1 or -1.
func (it *Iterator) step(direction int) bool {
	number := it.number + direction
	if number < 0 || number >= it.reader.dataBlocks || it.err != nil {
		return false
	}
	it.untilPrefetch--
	if it.untilPrefetch == 0 {
		it.prefetch(number, direction)
	}
	return it.enter(number)
}

// prefetch asks for the blocks ahead, and arranges to ask again when half of
// them are used up, so the disk keeps working while the scan does.
func (it *Iterator) prefetch(from, direction int) {
	to := min(max(from+direction*it.prefetchBlocks, 0), it.reader.dataBlocks-1)
	it.untilPrefetch = it.prefetchBlocks / 2
	it.prefetchBlocks = min(2*it.prefetchBlocks, maxPrefetchBlocks)
	// A failure here is met again, and reported, when the block is read.
	if start, _, err := it.reader.locate(min(from, to)); err == nil {
		if _, end, err := it.reader.locate(max(from, to)); err == nil {
			it.reader.Prefetch(start, end-start)
		}
	}
}

func (it *Iterator) enter(number int) bool {
	it.block, it.err = it.reader.block(number, it.access)
	if it.err != nil {
		it.count = 0
		return false
	}
	it.number, it.count = number, it.block.count()
	if it.count == 0 {
		it.err = it.reader.malformed(number)
	}
	return it.err == nil
}

// Rest returns the encoded rows that follow the current one in its block, if
// they all come before limit. A nil limit is none. The caller decodes them
// itself, and then says with Skip how many it took.
func (it *Iterator) Rest(limit []byte) []byte {
	if it.index+1 >= it.count {
		return nil
	}
	if limit != nil {
		var last row.Row
		if last.Decode(it.block.from(it.count-1)) == 0 || !row.Less(last.Key, limit) {
			return nil
		}
	}
	return it.block.from(it.index + 1)
}

// NextRest passes over all of Rest, and returns the next block in the same way.
// If that is nothing, Next must follow, and finds the row after those passed.
func (it *Iterator) NextRest(limit []byte) []byte {
	it.index = it.count - 1
	if !it.step(1) {
		return nil
	}
	it.index = -1
	return it.Rest(limit)
}

// AtBlockStart reports whether the current row is the first of its block.
func (it *Iterator) AtBlockStart() bool { return it.index == 0 }

// Skip passes over rows of Rest. Next must follow.
func (it *Iterator) Skip(rows int) { it.index += rows }
