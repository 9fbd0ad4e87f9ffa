package records

import (
	"fmt"
	"reflect"
	"time"

	"github.com/dreydb/drey/tuple"
)

// maxKeyBytes bounds a record's key and a key in an index, so that a page token,
// which holds one of each, fits in a URL.
const maxKeyBytes = 2048

// Pair is a compound key, which sorts by First and then by Second. For more parts,
// make Second a Pair. [Within] and [Leading] query by First alone.
type Pair[A, B any] struct {
	First  A
	Second B
}

// PairOf returns a [Pair].
func PairOf[A, B any](first A, second B) Pair[A, B] { return Pair[A, B]{first, second} }

// Desc is a key that sorts in the reverse of its value's order. It is for a [Pair]
// whose parts run in opposite directions, since any query can be run [Query.Backward].
type Desc[K any] struct{ Value K }

// DescOf returns a [Desc].
func DescOf[K any](value K) Desc[K] { return Desc[K]{value} }

// A keyFormat writes the keys of one type as tuples.
type keyFormat[K any] struct {
	// kinds lists the kinds of the parts. Types that have the same write the same bytes.
	kinds  string
	append func(dst []byte, key K) []byte
}

// formatOf panics if K is not a type of key.
func formatOf[K any](descending bool) keyFormat[K] {
	var zero K
	t := reflect.TypeFor[K]()
	if compound, ok := any(zero).(interface{ format(bool) keyFormat[K] }); ok {
		return compound.format(descending)
	}
	switch v := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return partFormat("time", descending, func(key K) time.Time { return any(key).(time.Time) })
	case t.Kind() == reflect.String:
		return partFormat("string", descending, func(key K) string { return reflect.ValueOf(key).String() })
	case (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return partFormat("string", descending, func(key K) []byte { return reflect.ValueOf(&key).Elem().Bytes() })
	case t.Kind() == reflect.Bool:
		return partFormat("bool", descending, func(key K) bool { return reflect.ValueOf(key).Bool() })
	case v.CanInt():
		return partFormat("int", descending, func(key K) int64 { return reflect.ValueOf(key).Int() })
	case v.CanUint():
		return partFormat("int", descending, func(key K) uint64 { return reflect.ValueOf(key).Uint() })
	case v.CanFloat():
		return partFormat("float", descending, func(key K) float64 { return reflect.ValueOf(key).Float() })
	}
	panic(fmt.Sprintf("records: %v cannot be a key; use a string, bytes, a number, a bool, a time.Time, or a Pair or Desc of those", t))
}

func partFormat[K any, P tuple.Part](kind string, descending bool, part func(K) P) keyFormat[K] {
	if descending {
		return keyFormat[K]{"desc " + kind, func(dst []byte, key K) []byte { return tuple.AppendDesc(dst, part(key)) }}
	}
	return keyFormat[K]{kind, func(dst []byte, key K) []byte { return tuple.Append(dst, part(key)) }}
}

//nolint:unused // the linter misses calls through a generic interface
func (Pair[A, B]) format(descending bool) keyFormat[Pair[A, B]] {
	first, second := formatOf[A](descending), formatOf[B](descending)
	return keyFormat[Pair[A, B]]{first.kinds + "," + second.kinds, func(dst []byte, key Pair[A, B]) []byte {
		return second.append(first.append(dst, key.First), key.Second)
	}}
}

//nolint:unused // the linter misses calls through a generic interface
func (Desc[K]) format(descending bool) keyFormat[Desc[K]] {
	value := formatOf[K](!descending)
	return keyFormat[Desc[K]]{value.kinds, func(dst []byte, key Desc[K]) []byte { return value.append(dst, key.Value) }}
}
