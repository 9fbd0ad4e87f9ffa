package memtable

import (
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
)

// totals counts the keys whose newest row has a value, and the bytes of those keys and
// values. It takes no notice of range deletes.
type totals struct {
	keys  int32
	bytes int64
}

// count adds a row, or with a sign of -1 takes it off again.
func (t *totals) count(r *row.Row, sign int32) {
	if r.Kind == row.Tombstone {
		return
	}
	size := int64(len(r.Body()))
	if r.Kind.IsPointer() {
		p, _ := blob.ParsePointer(r.Body()) // reading the value reports a malformed one
		size = p.Length
	}
	t.keys, t.bytes = t.keys+sign, t.bytes+int64(sign)*(int64(len(r.Key))+size)
}

// Totals returns how many keys have a value, and the bytes of those keys and values as
// they were put. Rows that have lapsed, or lie under a range delete, count too.
func (s *Snapshot) Totals() (keys, bytes int64) { return int64(s.keys), s.bytes }
