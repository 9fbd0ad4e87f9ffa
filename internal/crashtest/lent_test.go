package crashtest

import (
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
)

// alterLentBytes writes to a key or a value that a reader is lent from the
// memtable, so that the next flush must come from the log. Reads are wrong until
// then, so it makes none, and closes the store.
func (r *run) alterLentBytes() error {
	before, mark := r.acknowledged, r.put(r.anyKey(), 16)
	if err := r.commit(append(r.changes(3), mark)...); err != nil || r.acknowledged == before {
		return err
	}
	choice, bit := r.random.IntN(2), byte(1)<<r.random.IntN(8)
	err := view(r.store, func(txn *engine.Txn) error {
		txn.Scan(row.Point(keyNames[mark.key]), 0, engine.Forward, func(key, value []byte) bool {
			lent := [][]byte{key, value}[choice]
			lent[len(lent)-1] ^= bit
			return false
		})
		return txn.Err()
	})
	if err := r.excuse(err); err != nil {
		return err
	}
	return inOrder(pick(r.random, r.smallCommit, r.committing(r.spilled()...), r.pause, r.compact), r.close)
}
