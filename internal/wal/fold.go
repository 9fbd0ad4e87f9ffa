package wal

import (
	"bytes"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/wire"
)

// History has a copy of each value that a commit puts, in a row just after the value's own.
// A sync takes longer with every page, so the log may have such rows folded:
//
//	0 | 7 | bytes | then any number of: offset uv | size uv | bytes
//
// Each offset and size stands for a copy of that much of the rows before it. No row begins
// with those first two bytes.
var foldMark = []byte{0, 7}

// Fold returns what to Append for a well-formed batch: the batch itself, or a shorter form
// in buf if some row ends with the value of an earlier one. Readers get the batch back.
func Fold(buf *[]byte, batch []byte) []byte {
	const minValueBytes = 64
	out := wire.Encoder(append((*buf)[:0], foldMark...))
	var r row.Row
	var value []byte // the last one that is worth it, and has not been repeated
	folded, valueAt := 0, 0
	for end := 0; end < len(batch); {
		end += r.Decode(batch[end:])
		switch body := r.Body(); {
		case len(body) < minValueBytes:
		case value != nil && bytes.HasSuffix(body, value):
			out.Bytes(batch[folded : end-len(value)])
			out.Uint(uint64(valueAt))
			out.Uint(uint64(len(value)))
			folded, value = end, nil
		default:
			value, valueAt = body, end-len(body)
		}
	}
	*buf = out
	if folded == 0 {
		return batch
	}
	out.Bytes(batch[folded:])
	*buf = out
	return out
}

// unfold undoes Fold, and reports whether stored is well formed.
func unfold(stored []byte) (batch []byte, ok bool) {
	folded, isFolded := bytes.CutPrefix(stored, foldMark)
	if !isFolded {
		return stored, true
	}
	d := wire.NewDecoder(folded)
	batch = append(make([]byte, 0, 2*len(folded)), d.Bytes()...)
	for d.Offset() < len(folded) {
		offset, size := d.Size(), d.Size()
		// No value is repeated twice, so nothing unfolds to more than double.
		if offset > int64(len(batch)) || size > int64(len(batch))-offset || size > int64(2*len(folded)-len(batch)) {
			return nil, false
		}
		batch = append(append(batch, batch[offset:offset+size]...), d.Bytes()...)
	}
	return batch, d.Done()
}
