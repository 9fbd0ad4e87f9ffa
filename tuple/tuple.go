// Package tuple makes keys of several parts, whose bytes sort as the tuples do.
//
//	key := tuple.Append(nil, "ada")
//	key = tuple.AppendDesc(key, time.Now()) // newest first
//
//	author, rest, err := tuple.Cut[string](key)
//
// Keys compare part by part, and a key sorts before those that add parts to it.
// The parts in one place of the keys should be of one kind and one direction.
//
// # Kinds
//
// Strings and byte slices are one kind, hold any bytes, and sort bytewise.
// Integers of every size and sign are one kind, so a field may be widened later.
// False sorts before true.
//
// Floats sort as [cmp.Compare] has them: every NaN is the same key, before all
// numbers, and -0 is the same key as 0.
//
// Times sort by [time.Time.Unix] and then by the nanosecond, in any year. The zone
// is no part of a key, so a time comes back in UTC.
package tuple

import (
	"time"

	"github.com/dreydb/drey"
)

// Part is the types that a key is made of.
type Part interface {
	~string | ~[]byte | ~bool | ~float32 | ~float64 | time.Time |
		~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Range returns the range of the keys that have the given leading parts, the key
// of just those included. No part's bytes begin another's, so the range of "ad"
// does not hold "ada".
func Range(leading []byte) drey.Range { return drey.Prefix(leading) }

// A part begins with a tag. A descending part has every bit inverted, which puts
// its tag at descending or above. Stores hold these bytes, so they never change.
const (
	tagFalse = 0x02
	tagTrue  = 0x03
	// An integer's tag is moved away from one of these by its number of bytes. None
	// is a digit, so a key that is printed as it is does not look like another number.
	tagMinusOne = 0x0f
	tagZero     = 0x10
	tagFloat    = 'f'
	tagString   = 's'
	tagTime     = 't'
	descending  = 0x80
)

// In a string, a zero byte is followed by one of these.
const (
	endOfString = 0x01
	escapedZero = 0xff
)

const signBit = 1 << 63
