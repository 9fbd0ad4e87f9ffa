package watch

import "github.com/dreydb/drey/internal/row"

// Kind is what a commit did.
type Kind uint8

// The kinds of change.
const (
	KeyPut Kind = iota + 1
	KeyDeleted
	RangeDeleted
	BucketDeleted
)

// Change is one thing that a commit did, in the user's keys.
type Change struct {
	Kind       Kind
	Key, Value []byte
	Expiry     int64
	Range      row.Span // where nil is open
	Last       bool     // of its commit
	// Withheld says why a KeyPut has no Value, or is nil. The value is too large to hold.
	Withheld error
}

func (c *Change) bytes() int64 {
	const overhead = 128
	return int64(overhead + len(c.Key) + len(c.Value) + len(c.Range.Start) + len(c.Range.End))
}
