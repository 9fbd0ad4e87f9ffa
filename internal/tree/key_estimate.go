package tree

import (
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// KeyEstimate returns about how many keys have a value, from what the manifest has of
// each table. It reads nothing. It is exact for whole tables in one run of which no
// row has lapsed, and not known if a table is of version 1.
func (v *Survey) KeyEstimate() (keys int64, known bool) {
	// These are of the runs beneath the present one, dead rows included.
	var olderKeys, olderBytes float64
	var live float64
	for i := len(v.Tree.Runs) - 1; i >= 0; i-- {
		// The garbage that rows make is measured in bytes.
		run, keysPerByte := v.Tree.Runs[i], olderKeys/max(olderBytes, 1)
		for _, deleted := range run.Deletes {
			live = max(live-float64(deleted.Hides)*keysPerByte, 0)
		}
		for j := range run.Slices {
			s := &run.Slices[j]
			t := s.Table
			if t.Old {
				return 0, false
			}
			own := float64(s.part(t.Totals.Keys))
			hidden := min(float64(s.Hides)*keysPerByte, float64(s.part(t.Totals.Rows())))
			lapsedBytes, _ := t.Expiries.Lapsed(v.Now)
			bytes := float64(max(t.FileBytes+t.ValueBytes-t.TombstoneBytes, 1))
			live = max(live-hidden, 0) + own*max(1-float64(lapsedBytes)/bytes, 0)
			olderKeys, olderBytes = olderKeys+own, olderBytes+bytes*float64(s.Share)
		}
	}
	return int64(live + 0.5), true
}

// MemtableTotals returns about how many rows of each kind a memtable has.
func MemtableTotals(rows memtable.Snapshot) table.Totals {
	if rows.Empty() {
		return table.Totals{}
	}
	return new(census).countMemtable(rows, row.All)
}
