// Package direct is what the adapters for other libraries' APIs need of a store beyond
// package drey, which so exports nothing for them: copies of a size that is known
// beforehand, cursors that cost no allocation, and an Open that makes no folder.
package direct

import (
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/engine"
)

// Bucket stands for a drey.Bucket, and for its transaction.
type Bucket struct {
	txn        *engine.Txn
	generation uint64
	number     catalog.Bucket
}

// NewBucket is for package drey.
func NewBucket(txn *engine.Txn, generation uint64, number catalog.Bucket) Bucket {
	return Bucket{txn, generation, number}
}

// usable returns why the transaction can read nothing, or nil.
func (b Bucket) usable() error {
	if !b.txn.Is(b.generation) {
		return engine.ErrTxDone
	}
	return b.txn.Err()
}

// A Converter gives the Bucket for a drey.Bucket, which this package cannot name
// because drey imports it.
type Converter[Public any] func(Public) Bucket

func (Converter[Public]) isConverter() {}

var lent interface{ isConverter() }

// Set is called once, as package drey is initialised.
func Set[Public any](convert Converter[Public]) { lent = convert }

// Get returns what Set was given. It panics if the types differ.
func Get[Public any]() Converter[Public] { return lent.(Converter[Public]) }
