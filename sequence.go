package drey

import (
	"errors"
	"math"

	"github.com/dreydb/drey/internal/catalog"
)

// Sequence returns the last number that NextSequence gave, or 0.
func (b Bucket) Sequence() (uint64, error) {
	txn, err := b.reader()
	if err != nil {
		return 0, err
	}
	stored, err := txn.Get(b.number.SequenceKey())
	if stored == nil {
		return 0, err
	}
	n, err := catalog.ParseSequence(stored)
	return n, txn.Fail(err)
}

// SetSequence sets the sequence, so that NextSequence gives n+1.
func (b Bucket) SetSequence(n uint64) error {
	txn, err := b.writer()
	if err != nil {
		return err
	}
	return txn.SetSequence(b.number, n)
}

var errSequenceEnd = errors.New("drey: the bucket's sequence is at its greatest value; reset it with SetSequence")

// NextSequence returns 1, 2, 3 and so on. It rolls back with the transaction.
func (b Bucket) NextSequence() (uint64, error) {
	n, err := b.Sequence()
	if err == nil && n == math.MaxUint64 {
		err = errSequenceEnd
	}
	if err == nil {
		err = b.SetSequence(n + 1)
	}
	if err != nil {
		return 0, err
	}
	return n + 1, nil
}
