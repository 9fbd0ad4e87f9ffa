package table

import (
	"errors"
	"testing"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
)

// An iterator outlives its transaction, and remembers where its last seeks ended.
func TestDamageWhereSeeksHaveBeenFailsNoSeekElsewhere(t *testing.T) {
	eachSpecimen(t, 1, func(s *specimen) {
		s.dir.Limits.CacheBytes = 0
		last := len(s.rows) - 1
		it := s.iterator(Lazy)
		for range 2 {
			s.want("SeekGE", it.SeekGE(s.rows[0].Key), 0)
		}
		s.whileFlipped([]int64{s.offsetOf(0)}, func() {
			it.Reset(s.Table, Lazy)
			s.want("SeekGE of a distant key", it.SeekGE(s.rows[last].Key), last)
			if it.SeekLT(row.Successor(s.rows[0].Key)) != nil || !errors.Is(it.Err(), seal.ErrCorrupt) {
				s.t.Errorf("a seek into the damage gave the error %v", it.Err())
			}
			it.Release()
		})
	})
}
