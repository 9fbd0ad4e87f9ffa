package table

import (
	"encoding/binary"
	"slices"

	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// A Window is Stream for a caller who asks for each row. It has rows of one block, which it
// decodes in place, and shares no memory that changes with the Iterator that opened it. It is
// valid for as long as the table is. The zero value is empty.
type Window struct {
	block block
	// Its rows lie from at up to stop. The last that it gave starts at lastAt, which is
	// at until it has given one.
	lastAt, at, stop int
	prefix           int
	// readAheadAt is the offset at which it next prefetches.
	readAheadAt int
	// key is that of the row which ends at keyEnd. Any later row has its whole key.
	key    []byte
	keyEnd int
	keys   row.Arena
	joins  bool // keys has been used
}

// OpenWindow gives w the rows that follow the current one and come before limit, where nil is
// none. It may give fewer, or none. Their keys will lack a prefix of the given size. It needs
// Lazy access, and CloseWindow before any move but a seek. It reads no more than Next would.
func (it *Iterator) OpenWindow(w *Window, limit []byte, prefix int) {
	if it.old || it.dictionary != nil || !it.AtBatchEnd() {
		return
	}
	if it.at >= it.rowsEnd {
		if !it.step(1) {
			return
		}
		it.at, it.previous = 0, nil
	}
	if !isPlain(it.block.word(it.at, len(it.block)-3)) {
		return
	}
	if it.batchRows <= secondBatchRows && !it.streamed {
		it.startReadingAhead()
	}
	stop := it.rowsEnd
	if limit != nil {
		stop = it.offsetOf(limit)
	}
	w.block, w.lastAt, w.at, w.stop, w.prefix = it.block, it.at, it.at, stop, prefix
	w.key, w.keyEnd, w.readAheadAt = it.previous, it.at, it.rowsEnd
	if !it.wide {
		w.readAheadAt = it.at
		prefetch.Ahead(&it.block[0], 2*len(it.block)-2*totalsBytes, 8*totalsBytes) // the next trailer, more or less
	}
}

// isPlain reports whether a row is Inline, and is in the short form.
func isPlain(word uint32) bool { return word&notInline == 0 && word&suffixField != 0 }

// offsetOf returns where the rows before key end in the current block. It is 0 after a failure,
// which a move will meet again.
func (it *Iterator) offsetOf(key []byte) int {
	if it.anchored != 0 && row.Less(key, it.firstKey(it.block)) {
		return 0
	}
	s := it.search
	s.key = key
	var found row.Row
	last := it.restarts.offset(it.restarts.count() - 1)
	at, _, err := s.walk(last, &found) // The key mostly lies beyond the block.
	if at > last || err != nil {
		return min(at, it.rowsEnd)
	}
	restart, err := s.findRestart(it.restarts)
	if err != nil {
		return 0
	}
	at, _, _ = s.walk(it.restarts.offset(restart), &found)
	return min(at, it.rowsEnd)
}

// Next returns the next row, or a nil key if the Iterator must see to that.
func (w *Window) Next() (key, value []byte) {
	data, at := w.block, w.at
	if at >= w.stop {
		return nil, nil
	}
	word := binary.LittleEndian.Uint32(data[at : at+4 : at+4])
	keyAt, valueAt, end := plain(word, at)
	if !isWhole(word) || end > w.stop || at >= w.readAheadAt {
		return w.nextOfAnyForm()
	}
	w.lastAt, w.at = at, end
	return data[keyAt+w.prefix : valueAt : valueAt], data[valueAt:end:end]
}

// nextOfAnyForm keeps all calls out of the usual way through Next.
func (w *Window) nextOfAnyForm() (key, value []byte) {
	const firstChunkBytes = 1024 // A window's keys are seldom few.
	data, at := w.block, w.at
	if at >= w.readAheadAt {
		prefetch.Ahead(&data[0], w.readAheadAt+readAheadBytes, readAheadStep)
		w.readAheadAt += readAheadStep
	}
	word := binary.LittleEndian.Uint32(data[at : at+4 : at+4])
	suffixAt, valueAt, end := plain(word, at)
	if !isPlain(word) || end > w.stop {
		return nil, nil
	}
	key = data[suffixAt:valueAt]
	if shared := int(word & maxShortShared); shared > 0 {
		previous := w.lastKey()
		if shared > len(previous) {
			return nil, nil
		}
		if !w.joins {
			w.keys.Room(firstChunkBytes)
			w.joins = true
		}
		key = join(&w.keys, previous[:shared], key)
		w.key, w.keyEnd = key, end
	}
	w.lastAt, w.at = at, end
	return key[w.prefix:len(key):len(key)], data[valueAt:end:end]
}

func (w *Window) lastKey() []byte {
	if w.keyEnd == w.at {
		return w.key
	}
	keyAt, valueAt, _ := plain(w.block.word(w.lastAt, len(w.block)), w.lastAt)
	return w.block[keyAt:valueAt]
}

// Last returns the key of the last row that Next gave since the window was opened, or nil.
func (w *Window) Last() []byte {
	if w.lastAt == w.at {
		return nil
	}
	return slices.Clip(w.lastKey()[w.prefix:])
}

// Empty drops the window's rows.
func (w *Window) Empty() { w.lastAt, w.at, w.stop = 0, 0, 0 }

// CloseWindow moves to the last row that w gave, of which there must be one, and returns it.
func (it *Iterator) CloseWindow(w *Window) *row.Row {
	// Another window is likely to follow the next row, and wants no batch in its way.
	it.rows, it.index, it.batchRows, it.streamed = it.rows[:1], 0, firstBatchRows, true
	it.at, it.previous = w.at, w.lastKey()
	_, valueAt, _ := plain(w.block.word(w.lastAt, len(w.block)), w.lastAt)
	r := &it.rows[0]
	r.Key, r.Payload, r.Kind = slices.Clip(it.previous), w.block[valueAt:w.at:w.at], row.Inline
	return r
}
