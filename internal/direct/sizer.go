package direct

import (
	"io"
	"sync"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/streamsize"
)

// SectorBytes divides every size that a Sizer gives.
const SectorBytes = stream.SectorBytes

// Sizer gives sizes that are enough for a copy of one store. It is safe for concurrent
// use, and the zero value is ready.
//
// The totals of tables and memtables bound a copy at once, but count dead rows until they
// are merged away. So it also carries a bound from each commit to the next, by what that
// commit adds and removes, and takes whichever is less.
//
// Its caller numbers the states of the store. Once it has called Predict, it must do so
// for every commit that adds anything, and each such commit leads to the next number.
type Sizer struct {
	mu     sync.Mutex
	totals streamsize.Totaller
	// carried is for the latest states. A reader of an older one makes do without.
	carried [64]carriedBound
}

type carriedBound struct {
	known bool
	state uint64
	bytes int64
}

// Size returns a size for WriteCopy, of the state that a transaction began with. A failed
// read sticks to the transaction.
func (s *Sizer) Size(in Bucket, state uint64) (int64, error) {
	bound, err := s.bound(in, state)
	if err != nil {
		return 0, err
	}
	return bound.PaddedBytes(), nil
}

// Predict returns the size of the next state, if the transaction commits just as it is, and
// whether it adds more than it removes. It looks up each key that was written.
func (s *Sizer) Predict(in Bucket, state uint64) (size int64, grows bool, err error) {
	bound, err := s.bound(in, state)
	if err != nil {
		return 0, false, err
	}
	var growth streamsize.Bound
	err = fault.Guard(func() (err error) {
		growth, err = streamsize.Growth(in.txn.Committed(), in.txn.Written())
		return err
	})
	if err != nil {
		return 0, false, in.txn.Fail(err)
	}
	bound = bound.Plus(growth)
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.place(state + 1) = carriedBound{true, state + 1, bound.Bytes}
	return bound.PaddedBytes(), growth.Bytes > 0, nil
}

func (s *Sizer) place(state uint64) *carriedBound { return &s.carried[state%uint64(len(s.carried))] }

func (s *Sizer) bound(in Bucket, state uint64) (bound streamsize.Bound, err error) {
	if err := in.usable(); err != nil {
		return bound, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = fault.Guard(func() (err error) {
		bound, err = s.totals.Bound(in.txn.Committed())
		return err
	})
	if carried := s.place(state); carried.known && carried.state == state {
		bound.Bytes = min(bound.Bytes, carried.bytes)
	}
	return bound, in.txn.Fail(err)
}

// WriteCopy is drey.Tx.WriteTo, padded to a size that is enough for it.
func (b Bucket) WriteCopy(w io.Writer, size int64) (int64, error) {
	if err := b.usable(); err != nil {
		return 0, err
	}
	return b.txn.WritePadded(w, size)
}
