package storetest

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
)

// InEveryLayer runs fill and then check, once for each place where rows can
// lie. The transaction of check may write.
func InEveryLayer(t *testing.T, fill, check func(*testing.T, drey.Tx)) {
	committed := func(then func(*Store)) func(*Store, drey.Tx) drey.Tx {
		return func(s *Store, tx drey.Tx) drey.Tx {
			Must(s.T, tx.Commit())
			then(s)
			return s.MustBegin(drey.Write)
		}
	}
	for _, layer := range []struct {
		name    string
		options drey.Options
		tunings []Tuning
		move    func(*Store, drey.Tx) drey.Tx
	}{
		{name: "uncommitted", move: func(_ *Store, tx drey.Tx) drey.Tx { return tx }},
		{name: "spilled", move: func(s *Store, tx drey.Tx) drey.Tx { s.Spill(tx); return tx }},
		{name: "memtable", move: committed(func(*Store) {})},
		{name: "mapped", move: committed((*Store).MustCompact)},
		{name: "unmapped", tunings: []Tuning{enginetest.Unmapped}, move: committed((*Store).Reopen)},
		{name: "sealed", options: drey.Options{EncryptionKey: SecretKey, Compression: drey.FastCompression}, move: committed((*Store).Reopen)},
	} {
		t.Run(layer.name, func(t *testing.T) {
			s := Tiny(t, layer.options, layer.tunings...)
			tx := s.MustBegin(drey.Write)
			fill(t, tx)
			tx = layer.move(s, tx)
			check(t, tx)
			Must(t, tx.Commit())
		})
	}
}

// WithRows is a fill for InEveryLayer.
func WithRows(rows string) func(*testing.T, drey.Tx) {
	return func(t *testing.T, tx drey.Tx) { Put(t, tx, rows) }
}
