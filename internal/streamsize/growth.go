package streamsize

import (
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Growth returns what to add to a bound of a state, for a transaction's writes on top of
// it. Its Bytes may be negative. What cannot be read of the state is taken to free nothing,
// so damage does not keep a key from being replaced.
func Growth(before State, written snapshot.Snapshot) (growth Bound, err error) {
	var rows tree.Merged
	written.Rows(&rows, row.All, table.Lazy)
	deleted := rows.DeletedIn(row.All)
	for _, span := range deleted {
		growth.Bytes -= before.costOfSpan(span)
	}
	left := sections
	for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		for len(left) > 0 && !row.Less(r.Key, left[0].span.End) {
			left = left[1:]
		}
		if len(left) == 0 || row.Less(r.Key, left[0].span.Start) {
			continue
		}
		var added table.Totals
		added.AddRow(r)
		growth = growth.Plus(Bound{left[0].cost(added), added.Keys, added.Bytes > before.WholeBytes})
		if r.Kind.Expires() {
			growth.Bytes += row.ExpiryBytes
		}
		if len(deleted) == 0 || !deleted.Overlaps(r.Span()) {
			growth.Bytes -= left[0].cost(before.totalsOfKey(r.Key))
		}
	}
	return growth, rows.Err()
}

func (s *State) totalsOfKey(key []byte) (totals table.Totals) {
	_ = fault.Guard(func() (err error) {
		var found row.Row
		hash := row.Hash(s.Seed, key)
		ok := s.Active.Get(key, hash, &found) || s.Frozen.Get(key, hash, &found)
		if !ok {
			ok, _, err = s.Tree.Get(key, hash, &found)
		}
		if ok && err == nil && found.Live(s.Now) {
			totals.AddRow(&found)
		}
		return err
	})
	return totals
}

func (s *State) costOfSpan(span row.Span) (cost int64) {
	var rows tree.Merged
	sources := snapshot.Snapshot{Active: s.Active, Frozen: s.Frozen, Runs: s.Tree.Runs}
	_ = fault.Guard(func() error {
		for _, section := range sections {
			sources.Rows(&rows, span.Intersect(section.span), table.Lazy)
			totals, err := rows.Totals(s.Now, s.Seed)
			if err != nil {
				return err
			}
			cost += section.cost(totals)
		}
		return nil
	})
	return cost
}
