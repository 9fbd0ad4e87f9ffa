package table

import (
	"encoding/binary"

	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

// blockBuilder encodes the rows of one data block at a time.
type blockBuilder struct {
	// encoder is nil unless the table is packed.
	encoder *dictionary.Encoder

	rows     []byte
	restarts []byte
	// restart is the offset of the last one, and groupRows the rows from there on.
	restart, groupRows int
	// lastKey outlasts the block. anchorBytes is what it shares with the first key.
	lastKey     []byte
	anchorBytes int
	// anchored is set once any restart shares a prefix, and outlasts the block too.
	anchored bool

	suffix []byte
}

// A price says what speed is worth. A key that is stored whole is lent in place, and
// one that is not must be put together at every read. So a row shares a prefix only if
// that saves one part in so many of it. A Get passes over the rows of a group, so a
// restart is made as soon as it costs no more than one part in so many of those.
type price struct{ sharing, restart int }

var plainPrice, packedPrice = price{sharing: 3, restart: 8}, price{sharing: 20, restart: 16}

const (
	minSharedBytes = 4
	// A group, which is a restart and the rows until the next, has at least so many
	// bytes if it can, and at most so many rows.
	minGroupBytes, maxGroupRows = 64, 32
)

func (b *blockBuilder) empty() bool { return len(b.rows) == 0 }

// size returns the bytes that the block would take if it ended now.
func (b *blockBuilder) size() int { return len(b.rows) + len(b.restarts) + 2 + totalsBytes }

// add appends a row, as it is to be stored. It returns the offset of its restart,
// and its size.
func (b *blockBuilder) add(key, payload []byte, kind row.Kind) (restart, size int) {
	start, f := len(b.rows), flagsOf(kind)
	shared, isRestart := b.share(key, len(payload))
	if isRestart {
		b.restarts = binary.LittleEndian.AppendUint16(b.restarts, uint16(start))
		b.restart, b.groupRows = start, 0
		b.anchored = b.anchored || shared > 0
	}
	b.groupRows++
	suffix := key[shared:]
	if b.encoder != nil && start > 0 && worthPacking(suffix) {
		var packed bool
		b.suffix, packed = b.encoder.Pack(b.suffix[:0], suffix)
		if packed {
			suffix, f = b.suffix, f|packedSuffix
		}
	}
	b.rows = append(append(appendHeader(b.rows, f, shared, len(suffix), len(payload)), suffix...), payload...)
	b.lastKey = append(b.lastKey[:0], key...)
	return b.restart, len(b.rows) - start
}

// worthPacking leaves out the suffixes that gain a byte or two at best.
func worthPacking(suffix []byte) bool { return len(suffix) >= 8 && len(suffix) <= maxPackedSuffix }

// share decides how much of a key is left out, and whether its row is a restart.
func (b *blockBuilder) share(key []byte, payloadBytes int) (shared int, isRestart bool) {
	if b.empty() {
		b.anchorBytes = len(key)
		return 0, true
	}
	parts := plainPrice
	if b.encoder != nil {
		parts = packedPrice
	}
	shared = row.SharedPrefix(b.lastKey, key)
	b.anchorBytes = min(b.anchorBytes, shared)
	groupBytes := len(b.rows) - b.restart
	switch {
	case shared < minSharedBytes || shared*parts.sharing <= len(key)+payloadBytes:
		return 0, true
	case b.groupRows < maxGroupRows && groupBytes < max(minGroupBytes, parts.restart*(shared-b.anchorBytes+2)):
		return shared, false
	case b.anchorBytes < minSharedBytes:
		return 0, true
	}
	return b.anchorBytes, true
}

// finish appends the block to dst, and starts another.
func (b *blockBuilder) finish(dst []byte, before Totals) []byte {
	dst = append(append(dst, b.rows...), b.restarts...)
	dst = appendTotals(binary.LittleEndian.AppendUint16(dst, uint16(len(b.restarts)/2)), before)
	b.rows, b.restarts = b.rows[:0], b.restarts[:0]
	return dst
}
