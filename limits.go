package drey

import (
	"fmt"

	"github.com/dreydb/drey/internal/engine"
)

const maxKeyBytes = 1<<16 - 1

func validKeySize(size int) bool { return size > 0 && size <= maxKeyBytes }

func errKeySize(size int) error { return fmt.Errorf("%w, and this one is %d", ErrKeySize, size) }

func checkValue(txn *engine.Txn, key, value []byte) error {
	if int64(len(value)) > txn.WholeBytes() {
		return fmt.Errorf("%w to be put whole, and that of key %.64q is %d bytes; put it with Stage", ErrValueSize, key, len(value))
	}
	return nil
}
