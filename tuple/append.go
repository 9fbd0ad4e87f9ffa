package tuple

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"time"
)

// Append adds a part to key, in ascending order. It allocates nothing if key has room.
func Append[T Part](key []byte, part T) []byte {
	if t, ok := any(&part).(*time.Time); ok {
		key = appendInt(append(key, tagTime), t.Unix())
		return binary.BigEndian.AppendUint32(key, uint32(t.Nanosecond()))
	}
	switch v := reflect.ValueOf(&part).Elem(); {
	case v.Kind() == reflect.String:
		return appendString(key, v.String())
	case v.Kind() == reflect.Slice:
		return appendString(key, v.Bytes())
	case v.CanInt():
		return appendInt(key, v.Int())
	case v.CanUint():
		return appendUint(key, v.Uint())
	case v.CanFloat():
		return binary.BigEndian.AppendUint64(append(key, tagFloat), orderedBits(v.Float()))
	case v.Bool():
		return append(key, tagTrue)
	}
	return append(key, tagFalse)
}

// AppendDesc is [Append] for a part that sorts in descending order.
func AppendDesc[T Part](key []byte, part T) []byte {
	start := len(key)
	key = Append(key, part)
	for i := start; i < len(key); i++ {
		key[i] = ^key[i]
	}
	return key
}

func appendString[S string | []byte](key []byte, s S) []byte {
	key = append(key, tagString)
	start := 0
	for i := range len(s) {
		if s[i] == 0 {
			key = append(append(key, s[start:i]...), 0, escapedZero)
			start = i + 1
		}
	}
	return append(append(key, s[start:]...), 0, endOfString)
}

func appendInt(key []byte, n int64) []byte {
	if n >= 0 {
		return appendUint(key, uint64(n))
	}
	size := byteLength(uint64(^n))
	return appendLowBytes(append(key, tagMinusOne-size), uint64(n), size)
}

func appendUint(key []byte, n uint64) []byte {
	size := byteLength(n)
	return appendLowBytes(append(key, tagZero+size), n, size)
}

func byteLength(n uint64) byte { return byte((bits.Len64(n) + 7) / 8) }

func appendLowBytes(key []byte, n uint64, size byte) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], n)
	return append(key, all[8-size:]...)
}

// orderedBits returns a number that sorts as f does.
func orderedBits(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit // which makes -0 the same as 0
}
