package bolt

import (
	"sync/atomic"

	berrors "github.com/dreydb/drey/bolt/errors"
	"github.com/dreydb/drey/internal/direct"
)

// sizes knows how large a database's copies are. Its states are numbered by their commits.
type sizes struct {
	direct.Sizer
	// wanted is set once anything has asked. Until then commits spend nothing on sizes.
	wanted atomic.Bool
	// written is set by the first commit since Open.
	written atomic.Bool
}

// spareBytes stands for the free pages that writing leaves in bbolt. Programs count on
// those, when they expect a database to shrink each time that they compact it into another.
const spareBytes = direct.SectorBytes

// Size returns exactly how many bytes [Tx.WriteTo] writes, as a Content-Length needs. It is
// a multiple of 512, and stays the same throughout the transaction, whose own writes do not
// count. It is worked out from totals, and may include dead rows that are yet to be merged
// away, so two transactions that see the same data may differ in it.
//
// After the first call, each commit looks up the keys that it writes, so that Size falls
// with what is deleted.
func (tx *Tx) Size() int64 {
	tx.reading.Lock()
	defer tx.reading.Unlock()
	size, _ := tx.copySize() // a failure sticks
	return size
}

// copySize needs tx.reading.
func (tx *Tx) copySize() (int64, error) {
	if tx.db == nil {
		return 0, ErrTxClosed
	}
	if tx.size != 0 {
		return tx.size, nil
	}
	sizes := &tx.db.sizes
	sizes.wanted.Store(true)
	size, err := sizes.Size(directly(tx.inner.Root()), tx.earlierCommits())
	if err != nil {
		return 0, err
	}
	if sizes.written.Load() {
		size += spareBytes
	}
	tx.size = size
	return size, nil
}

// checkSize enforces MaxSize, and leaves the size to the transactions that follow.
func (tx *Tx) checkSize() error {
	sizes, limit := &tx.db.sizes, int64(tx.db.MaxSize)
	if limit > 0 {
		sizes.wanted.Store(true)
	}
	if sizes.wanted.Load() {
		size, grows, err := sizes.Predict(directly(tx.inner.Root()), tx.writes.earlierCommits)
		if err != nil {
			return err
		}
		if limit > 0 && tx.writes.added && grows && size+spareBytes > limit {
			return berrors.ErrMaxSizeReached
		}
	}
	if !sizes.written.Load() { // A store would take the cache line from readers each time.
		sizes.written.Store(true)
	}
	return nil
}
