package records

import (
	"errors"
	"fmt"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// Errors to test for with [errors.Is]. A missing record is [drey.ErrNotFound].
var (
	// ErrExists means that [Table.Insert] was given the key of a record that exists.
	ErrExists = errors.New("records: the record already exists")
	// ErrToken means that [Query.Page] was given something that is not one of its tokens.
	ErrToken = errors.New("records: invalid page token")
	// ErrNotBuilt means that an index cannot be read until [Table.Build] has finished it.
	ErrNotBuilt = errors.New("records: the index is not built")
	// ErrMismatch means that the store does not hold what the table's declaration
	// would have written: it has another index, another type of key, or other entries.
	ErrMismatch = errors.New("records: the store does not match the declaration")
)

// UniqueError means that two records would have the same key in a unique index.
type UniqueError struct {
	Table, Index string
	// Key is the key in the index, Holder the key of the record that has it, and
	// Refused that of the one that cannot. Package tuple decodes them.
	Key, Holder, Refused []byte
}

func (e *UniqueError) Error() string {
	return fmt.Sprintf("records: record %s of table %q cannot have %s in the unique index %q, since record %s has it",
		tuple.Format(e.Refused), e.Table, tuple.Format(e.Key), e.Index, tuple.Format(e.Holder))
}

// DecodeError means that the codec could not read a stored record.
type DecodeError struct {
	Table string
	// Key is the record's key, which package tuple decodes.
	Key []byte
	// Err is the codec's error.
	Err error
}

func (e *DecodeError) Error() string {
	return fmt.Sprintf("records: record %s of table %q does not decode: %v", tuple.Format(e.Key), e.Table, e.Err)
}

// Unwrap returns the codec's error.
func (e *DecodeError) Unwrap() error { return e.Err }

// keySizeError is a drey.ErrKeySize that states this package's limit.
type keySizeError struct {
	// owner names the table or the index.
	owner string
	size  int
}

func (e keySizeError) Error() string {
	return fmt.Sprintf("records: a key may take %d bytes, and this one of %s takes %d", maxKeyBytes, e.owner, e.size)
}

func (keySizeError) Unwrap() error { return drey.ErrKeySize }
