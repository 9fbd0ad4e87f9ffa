package catalog

import (
	"bytes"

	"github.com/dreydb/drey/internal/row"
)

// Upkeep is the rows that the store keeps for itself, and that no transaction's
// user can read.
var Upkeep = row.Span{Start: []byte{0, 'x'}, End: Span.End}

// HasChange reports whether a well-formed batch changes anything that a user can
// read. Only a commit that does has a version.
func HasChange(batch []byte) bool {
	var r row.Row
	for len(batch) > 0 {
		batch = batch[r.Decode(batch):]
		if r.Kind != row.Prune && !Upkeep.Contains(r.Key) {
			return true
		}
	}
	return false
}

// LapseMark is the key of the first row of a commit that only deletes lapsed keys.
var LapseMark = Upkeep.Start

// OnlyLapses reports whether a well-formed batch is that of such a commit.
func OnlyLapses(batch []byte) bool {
	var first row.Row
	return first.Decode(batch) > 0 && first.Kind == row.Tombstone && bytes.Equal(first.Key, LapseMark)
}
