package manifest

import (
	"bytes"
	"testing"

	"github.com/dreydb/drey/internal/row"
)

func TestOnlyValuesAndTombstonesAreCarried(t *testing.T) {
	of := func(kind row.Kind) []byte { return row.Append(nil, kind, []byte("a"), []byte("b"), row.Never) }
	for _, c := range []struct {
		rows []byte
		want bool
	}{
		{nil, true},
		{append(of(row.Inline), of(row.Tombstone)...), true},
		{append(of(row.Inline), of(row.Pointer)...), false},
		{of(row.RangeDelete), false},
		{of(row.Prune), false},
		{of(row.Inline)[:4], false},
	} {
		got, err := decode(Name, encode(nil, &State{Carried: c.rows}), nil)
		if (err == nil) != c.want || err == nil && !bytes.Equal(got.Carried, c.rows) {
			t.Errorf("carrying %x gave %+v and %v", c.rows, got, err)
		}
	}
}
