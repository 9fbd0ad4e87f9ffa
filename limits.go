package drey

import (
	"fmt"

	"github.com/dreydb/drey/internal/blob"
)

const maxKeyBytes = 1<<16 - 1

func validKeySize(size int) bool { return size > 0 && size <= maxKeyBytes }

func errKeySize(size int) error { return fmt.Errorf("%w, and this one is %d", ErrKeySize, size) }

func checkValue(key, value []byte) error {
	if len(value) > blob.MaxValueBytes {
		return fmt.Errorf("%w, and that of key %.64q is %d bytes", ErrValueSize, key, len(value))
	}
	return nil
}
